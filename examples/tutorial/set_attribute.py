"""Plants a bug: sets an attribute of an operator's last node. Usage: set_attribute.py IN OUT OPERATOR NAME VALUE"""

import ast
import sys

import onnx

source, target, operator, name, value = sys.argv[1:]
model = onnx.load(source)
node = [node for node in model.graph.node if node.op_type == operator][-1]
others = [attribute for attribute in node.attribute if attribute.name != name]
node.ClearField("attribute")
node.attribute.extend([*others, onnx.helper.make_attribute(name, ast.literal_eval(value))])
onnx.save(model, target)
