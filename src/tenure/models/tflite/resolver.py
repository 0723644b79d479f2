"""How firmware adds an operator to its `MicroMutableOpResolver`."""

from tenure.models.tflite.model import Node

_SIGNAL = (
    *(
        "Delay",
        "Energy",
        "FftAutoScale",
        "Framer",
        "Irfft",
        "OverlapAdd",
        "PCAN",
        "Rfft",
        "Stacker",
        "Window",
    ),
    *("FilterBank", "FilterBankLog", "FilterBankSquareRoot", "FilterBankSpectralSubtraction"),
)
# The custom operators whose kernels come with TFLite Micro.
CUSTOM_METHODS = {
    **{f"Signal{name}": f"Add{name}" for name in _SIGNAL},
    "CIRCULAR_BUFFER": "AddCircularBuffer",
    "TFLM_DECODE": "AddDecode",
    "TFLite_Detection_PostProcess": "AddDetectionPostprocess",
    "ethos-u": "AddEthosU",
}
# A built-in operator's method is its code in camel case, but for these.
_IRREGULAR = {
    "BATCH_MATMUL": "AddBatchMatMul",
    "CUMSUM": "AddCumSum",
    "PADV2": "AddPadV2",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "AddUnidirectionalSequenceLSTM",
}


def method_of(node: Node) -> str | None:
    """None for a custom operator whose kernel is the user's."""
    if node.code == "CUSTOM":
        return CUSTOM_METHODS.get(node.custom_name)
    return _IRREGULAR.get(node.code, "Add" + node.code.title().replace("_", ""))
