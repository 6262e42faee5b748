#pragma once

// Names ONNX's protobuf classes for the headers that only declare functions. Their definitions, in onnx.hpp, take half
// as long to compile as Eigen.

namespace onnx {

class GraphProto;
class ModelProto;
class NodeProto;
class ValueInfoProto;

}  // namespace onnx
