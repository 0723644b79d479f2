"""One report in Markdown. The records behind it are kept too, so that parts can be run at different times."""

import json


class Report:
    def __init__(self, path, machine, names):
        """Earlier records count only if they are from a machine with the same description."""
        self._path, self._machine, self._records = path, machine, dict.fromkeys(names)
        if (stored := path.with_suffix(".json")).exists():
            earlier = json.loads(stored.read_text())
            if earlier["machine"] == machine:
                self._records |= earlier["parts"]
        path.parent.mkdir(parents=True, exist_ok=True)

    def record(self, part, records):
        self._records[part] = records
        self._path.with_suffix(".json").write_text(
            json.dumps({"machine": self._machine, "parts": self._records})
        )
        self._path.write_text("\n".join([*self.summary(), *self._details()]) + "\n")

    def summary(self):
        yield from ("# Trial of the CUDA back end", "", *(f"- {line}" for line in self._machine), "")
        yield from ("| part | what | outcome | seconds | notes |", "|---|---|---|---|---|")
        for part, records in self._records.items():
            if records is None:
                yield f"| {part} | | not run | | |"
            for x in records or ():
                yield f"| {part} | {x['title']} | {x['outcome']} | {x['seconds']} | {x['summary']} |"

    def _details(self):
        for part, records in self._records.items():
            for record in records or ():
                if output := record["output"].strip():
                    yield from ("", f"## {part}: {record['title']}", "", "````text", output, "````")
