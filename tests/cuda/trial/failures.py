"""A plugin that prints each failure at once. pytest waits for its end, which a stopped run never reaches."""


def pytest_runtest_logreport(report):
    if report.failed:
        print(f"\nFAILED {report.nodeid} ({report.when})\n{report.longreprtext}", flush=True)
