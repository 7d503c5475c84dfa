"""A graph for older runtimes. Fiji's deepImageJ runs ONNX through JDLL, whose engines are old."""

import onnx
from onnx import defs, helper, numpy_helper

OLD_OPSET, _OLD_IR_VERSION = 17, 8
"""The newest that ONNX Runtime 1.13 opens."""


def backdated(content: bytes) -> bytes:
    """Give the graph in OLD_OPSET, unless it has a newer operator, as transformers do.

    ONNX's own converter has no way down for Pad, Resize and others, even where nothing changed.
    """
    model = onnx.load_from_string(content)
    (opset,), graph = model.opset_import, model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if not defs.has(node.op_type, OLD_OPSET):
            return content
        old, new = (defs.get_schema(node.op_type, n).attributes for n in (OLD_OPSET, opset.version))
        for attribute in [each for each in node.attribute if each.name not in old]:
            default = helper.get_attribute_value(new[attribute.name].default_value)
            if helper.get_attribute_value(attribute) == default:
                node.attribute.remove(attribute)
        if "axes" in old and len(node.input) == 2 and node.input[1] in constants:  # Reductions.
            axes = numpy_helper.to_array(constants[node.input.pop()])
            node.attribute.append(helper.make_attribute("axes", axes.tolist()))
    used = {name for node in graph.node for name in node.input}
    for name in constants.keys() - used:
        graph.initializer.remove(constants[name])
    opset.version, model.ir_version = OLD_OPSET, _OLD_IR_VERSION
    try:
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError:
        return content
    return bytes(model.SerializeToString())
