#pragma once

// Recognises what users get in place of a data file, so that the error can say what it is.

#include <algorithm>
#include <array>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::store {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

inline bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6"); }

/// A length below 4 GiB, then the start of a JSON object.
inline bool is_safetensors(std::string_view bytes) {
  return bytes.size() > 8 && bytes.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
}

inline bool is_plain_text(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 512);
  return std::all_of(start.begin(), start.end(),
                     [](unsigned char byte) { return byte >= ' ' || byte == '\n' || byte == '\r' || byte == '\t'; });
}

inline bool is_web_page(std::string_view bytes) {
  const std::string start = ascii_lowercase(bytes.substr(0, 512));
  const std::size_t first = start.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  const std::array tags{"<!doctype", "<html", "<head", "<body", "<?xml", "<!--", "<script", "<meta", "<title"};
  return first != std::string::npos && std::any_of(tags.begin(), tags.end(), [&](const char* tag) {
           return std::string_view(start).substr(first).starts_with(tag);
         });
}

inline void refuse_lfs_pointer(std::string_view bytes, const std::string& what) {
  if (bytes.starts_with("version https://git-lfs") || bytes.starts_with("version https://hawser")) {
    fail("lfs_pointer", concat(what, " is a Git LFS pointer, not the data that it stands for"), "run `git lfs pull`");
  }
}

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_checkpoint(const char* form) {
  fail("pickle", concat("the file is ", form, "; reading pickled objects would run code"),
       "load it in Python, and save the tensors as .safetensors or with onnxprobe.save");
}

/// Whether a ZIP archive starts as torch.save's do.
inline bool is_torch_archive(std::string_view bytes) {
  return is_zip(bytes) && bytes.substr(0, 512).find("/data.pkl") != std::string_view::npos;
}

/// Before version 1.6, torch.save wrote bare pickles, the first of which is this number.
inline bool is_old_torch_file(std::string_view bytes) { return bytes.starts_with("\x80\x02\x8A\x0A\x6C\xFC\x9C\x46"); }

/// `format` is what onnx.load calls it.
[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_text_model(const char* format) {
  fail("wrong_format",
       concat("the file is an ONNX model in the text format '", format, "', and only binary ones are read"),
       concat("convert it in Python: onnx.save(onnx.load(FILE, format='", format, "'), 'model.onnx')"));
}

inline void refuse_if_text_model(std::string_view bytes) {
  const std::string_view start = bytes.substr(0, 512);
  const auto has = [&](std::string_view word) { return start.find(word) != std::string_view::npos; };
  if (!is_plain_text(start)) return;
  if (has("\"ir_version\"") || has("\"irVersion\"")) refuse_text_model("json");
  if (has(") => (") || (has("ir_version") && start[start.find_first_not_of(" \t\r\n")] == '<')) {
    refuse_text_model("onnxtxt");
  }
  if (has("ir_version:")) refuse_text_model("textproto");
}

/// A format that is known by the bytes at some offset.
struct ForeignFormat {
  std::size_t offset;
  std::string_view signature;
  const char* what;
  const char* remedy;
};

inline constexpr const char* use_the_source = "use the .onnx model that it was converted from";
inline constexpr const char* save_as_numpy = "load it in Python, and save its arrays with numpy.savez";

inline constexpr std::array<ForeignFormat, 12> foreign_formats{
    {{0, "\x1F\x8B", "compressed with gzip", "unpack it with gunzip"},
     {0, "\x28\xB5\x2F\xFD", "compressed with zstd", "unpack it with unzstd"},
     {0, "\xFD\x37zXZ", "compressed with xz", "unpack it with unxz"},
     {0, "\x89HDF", "in the HDF5 format", save_as_numpy},
     {0, "\x89PNG", "a PNG image", save_as_numpy},
     {0, "\xFF\xD8\xFF", "a JPEG image", save_as_numpy},
     {0, "GGUF", "in the GGUF format", save_as_numpy},
     {0, "\xFF\xFE", "text in UTF-16", "if it is JSON, save it as UTF-8"},
     {0, "\xFE\xFF", "text in UTF-16", "if it is JSON, save it as UTF-8"},
     {0, "ftrt", "a TensorRT engine", use_the_source},
     {4, "ORTM", "a model in ONNX Runtime's own ORT format", use_the_source},
     {4, "TFL3", "a TensorFlow Lite model", "convert it to ONNX, as with tf2onnx --tflite"}}};

/// Throws if the bytes start like something that none of our readers takes.
inline void refuse_foreign(std::string_view bytes) {
  if (bytes.empty()) fail("empty_file", "the file is empty (0 bytes)", "download or save it again");
  refuse_lfs_pointer(bytes, "the file");
  if (is_safetensors(bytes)) return;
  if (bytes.size() >= 16 && bytes.substr(0, 512).find_first_not_of('\0') == std::string_view::npos) {
    fail("wrong_format", "the file is corrupt or incomplete: it has zeros in place of a magic signature or header",
         "download or save it again");
  }
  if (is_web_page(bytes)) {
    fail("web_page", "the file is an HTML or XML web page, not data", "download it again, from the raw file's link");
  }
  if (is_torch_archive(bytes)) refuse_checkpoint("a PyTorch checkpoint (a ZIP archive of pickles from torch.save)");
  if (bytes.size() > 2 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5) {
    refuse_checkpoint("a Python pickle, such as an old PyTorch checkpoint from torch.save");
  }
  for (const auto& [offset, signature, what, remedy] : foreign_formats) {
    if (bytes.size() > offset && bytes.substr(offset).starts_with(signature)) {
      fail("wrong_format", concat("the file is ", what, ", which is not supported"), remedy);
    }
  }
  refuse_if_text_model(bytes);
  // Every format starts with small numbers, which are control characters; a sequence's name may start with a newline.
  if (bytes.size() > 8 && bytes[0] != '\n' && is_plain_text(bytes)) {
    fail("wrong_format", concat("the file is text, without the magic signature or header of any supported format: \"",
                                printable(bytes, 40), '"'));
  }
}

/// Throws if the bytes cannot be one of ONNX's protobuf messages.
inline void refuse_unless_protobuf(std::string_view bytes) {
  refuse_foreign(bytes);
  const char* other = bytes.starts_with(npy_magic) ? "a NumPy .npy array"
                      : is_zip(bytes)              ? "a ZIP archive, such as .npz"
                      : is_safetensors(bytes)      ? "in the safetensors format"
                                                   : nullptr;
  if (other != nullptr) {
    fail("wrong_format", concat("the file is ", other, ", not ONNX"), "load_any reads data files of every format");
  }
}

}  // namespace onnxprobe::detail::store
