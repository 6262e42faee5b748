// Structs that could be read only in part.

#include <map>
#include <onnxprobe/compare.hpp>

struct Base {
  int token;
};

struct Step : Base {
  double score;
};

// Says: name them in ONNXPROBE_STRUCT
bool match(const Step& left, const Step& right) { return onnxprobe::all_close(left, right); }

struct Flags {
  unsigned low : 3;
  unsigned high : 3;
};

// Says: this struct has a bit-field
void check(const Flags& left, const Flags& right) { onnxprobe::assert_all_close(left, right); }

struct Number {
  bool is_whole;
  union {
    int whole;
    float real;
  };
};

// Says: an anonymous union
onnxprobe::Report report(const Number& left, const Number& right) { return onnxprobe::compare(left, right); }

struct Buffer {
  const float* data;
  const int* shape;
};

struct Layer {
  std::map<std::string, std::vector<std::optional<Buffer>>> weights;
  Flags flags;
};

// Says: this struct has a pointer
onnxprobe::Value tree(const std::vector<Layer>& layers) { return layers; }

struct Shared {
  std::shared_ptr<float> data;
  int count;
};

// Says: may point to many numbers
onnxprobe::Value tree(const Shared& shared) { return shared; }

struct Module {
  virtual ~Module() = default;
  int id;
};

ONNXPROBE_STRUCT(Module, id);

// Says: may point to a derived class
onnxprobe::Value tree(const std::unique_ptr<Module>& module) { return module; }
