import pytest


@pytest.fixture
def public(data):
    return lambda name: next((data / "tflite").glob(f"*/{name}.tflite"))


@pytest.fixture
def saved(tmp_path):
    def save(model):
        path = tmp_path / "model.tflite"
        path.write_bytes(model if isinstance(model, bytes) else model.bytes())
        return path

    return save


@pytest.fixture
def target(tmp_path):
    return tmp_path / "planned.tflite"
