#pragma once

// The one table of what each operator is: exact, a choice, random, a sum, quantised, or an attention.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

/// What an operator does to dtypes and shapes.
enum class OpClass : std::uint8_t { unknown, keeps_shape, broadcasts, compares, reduces, keeps_dtype };

namespace trait {

enum : unsigned {
  /// Only moves or selects elements, so it adds no rounding.
  exact = 1U << 0U,
  /// Gives all the elements of its first input again, perhaps in another shape or order.
  rearranges = 1U << 1U,
  commutes = 1U << 2U,
  reads_shape = 1U << 3U,
  /// Its result jumps when a float input crosses a boundary, however slightly.
  chooses = 1U << 4U,
  /// Picks the largest or smallest elements. Among equal ones, engines pick differently.
  ranks = 1U << 5U,
  /// How many elements it gives depends on the values of its inputs.
  selects_items = 1U << 6U,
  random = 1U << 7U,
  /// A relative error of an input is at most as large in its result.
  steady = 1U << 8U,
  /// Adds or subtracts about 1 within, so its small results are no more exact than its large ones.
  offsets = 1U << 9U,
  /// Adds up elements of its first input: a few, those of its last axis, or as many as one of its filters has.
  sums = 1U << 10U,
  sums_last_axis = 1U << 11U,
  sums_filter = 1U << 12U,
  /// Rounds floats to codes, whether it gives those or goes on to compute with them.
  quantizes = 1U << 13U,
  dequantizes = 1U << 14U,
  /// Turns 8-bit or 4-bit operands into a result.
  computes_quantized = 1U << 15U,
  /// Adds its terms one by one to a running sum, whose own rounding then grows with their number.
  accumulates = 1U << 16U,
  /// Takes the length of each row, and leaves its results beyond that undefined. With a cache and several tokens, it
  /// takes one row only.
  leaves_padding = 1U << 17U,
};

}  // namespace trait

/// Positions among a node's inputs: an operand that was rounded to 8 bits or fewer, and its zero point.
using Operands = std::vector<std::pair<std::size_t, std::size_t>>;

/// Positions among the inputs of a fused attention; -1 for what it lacks.
struct Attention {
  /// Whole numbers or booleans keep a token with 1. Floats are added to the scores.
  int mask = -1;
  /// The first input of the cache, and how many there are. They come back, grown, from the second output on.
  int past = -1;
  int pasts = 2;
  /// Added to the scores.
  int bias = -1;
  /// For each row, the position of its last token.
  int lengths = -1;
};

struct Operator {
  OpClass op_class = OpClass::unknown;
  unsigned traits = 0;
  Operands operands = {};
  /// The position of the scale of the codes that it makes or dequantises. The zero point follows it.
  std::optional<std::size_t> scale = {};
  /// The width of its codes, unless an attribute gives it.
  unsigned bits = 8;
  std::optional<Attention> attention = {};
  bool is_listed = true;
};

/// Each row holds for all the operators that it names.
using OperatorRows = std::vector<std::pair<std::string_view, Operator>>;

/// In the place of a zero point that an operand lacks.
inline constexpr std::size_t no_zero_point = 99;

inline Operator attends(Attention inputs, unsigned traits = 0) {
  return {.traits = trait::sums | trait::sums_last_axis | traits, .attention = inputs};
}

/// ONNX's, and those that ONNX Runtime adds to the same domain.
inline OperatorRows onnx_rows() {
  using enum OpClass;
  using namespace trait;

  return {
      {"Identity", {keeps_shape, exact | rearranges | steady}},
      {"Flatten Reshape Squeeze Transpose Unsqueeze", {keeps_dtype, exact | rearranges | steady}},
      {"Abs Neg Relu", {keeps_shape, exact | steady}},
      {"Clip Dropout ScatterElements ScatterND Trilu", {keeps_shape, exact}},
      {"Concat Expand Gather GatherElements GatherND GlobalMaxPool MaxPool Pad Slice Split Tile", {keeps_dtype, exact}},
      {"ConcatFromSequence Constant ConstantOfShape DepthToSpace OneHot OptionalGetElement ReverseSequence SequenceAt "
       "SpaceToDepth",
       {unknown, exact}},
      {"Where", {broadcasts, exact}},
      {"Max Min", {broadcasts, exact | commutes}},
      {"ReduceMax ReduceMin", {reduces, exact}},
      {"Shape Size", {unknown, reads_shape}},
      {"Add And Or Sum Xor", {broadcasts, commutes}},
      {"Mul", {broadcasts, commutes | steady}},
      {"Div", {broadcasts, steady}},
      {"Mean Mod Pow Sub", {broadcasts}},
      {"Erf LeakyRelu PRelu Reciprocal Softsign Sqrt Tanh", {keeps_shape, steady}},
      {"Celu Elu Selu Sigmoid Softplus", {keeps_shape, offsets}},
      {"BatchNormalization Cast Cos Exp Gelu HardSigmoid HardSwish LRN Log Mish Not Sin Tan", {keeps_shape}},
      {"Range Resize", {keeps_dtype}},
      {"ReduceLogSumExp ReduceProd", {reduces}},
      {"ReduceL1 ReduceL2 ReduceLogSum ReduceMean ReduceSum ReduceSumSquare", {reduces, sums}},
      {"LpNormalization RMSNormalization SimplifiedLayerNormalization", {keeps_shape, sums | sums_last_axis}},
      {"CumSum GroupNormalization InstanceNormalization LayerNormalization LogSoftmax Softmax", {keeps_shape, sums}},
      {"AveragePool GlobalAveragePool", {keeps_dtype, sums}},
      {"CausalConvWithState Col2Im CumProd DFT Det GRU GRUUnit GlobalLpPool GridSample LSTM LogCumSumExp LpPool "
       "MeanVarianceNormalization NegativeLogLikelihoodLoss RNN RoiAlign RotaryEmbedding STFT SoftmaxCrossEntropyLoss",
       {unknown, sums}},
      {"DisentangledAttention_TRT FlexAttention GroupedMatMul LinearAttention", {unknown, sums | sums_last_axis}},
      {"DeformConv", {unknown, sums | sums_filter}},
      {"Attention", attends({.mask = 3, .past = 4})},
      {"Einsum Gemm MatMul", {keeps_dtype, sums | sums_last_axis}},
      {"Conv ConvTranspose", {keeps_dtype, sums | sums_filter}},
      {"Ceil Floor Round Sign", {keeps_shape, chooses}},
      {"Equal", {compares, chooses | commutes}},
      {"Greater GreaterOrEqual Less LessOrEqual", {compares, chooses}},
      {"ArgMax ArgMin Hardmax", {unknown, chooses | trait::ranks}},
      {"TopK", {unknown, chooses | trait::ranks | exact}},
      {"NonMaxSuppression", {unknown, chooses | trait::ranks | selects_items}},
      {"NonZero Unique", {unknown, chooses | selects_items}},
      {"Compress", {unknown, exact | selects_items}},
      {"Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike", {unknown, trait::random}},
      {"QuantizeLinear", {keeps_shape, quantizes, {}, 1}},
      {"DynamicQuantizeLinear", {keeps_shape, quantizes}},
      {"DequantizeLinear", {keeps_shape, dequantizes, {{0, 2}}, 1}},
      {"ConvInteger MatMulInteger", {unknown, computes_quantized, {{0, 2}, {1, 3}}}},
      {"QLinearConv QLinearMatMul", {unknown, computes_quantized, {{0, 2}, {3, 5}}, 6}},
      {"DequantizePacked", {unknown, dequantizes}},
      {"Acos Acosh Asin Asinh Atan Atanh Cosh Expm1 Log1p Shrink Sinh Swish ThresholdedRelu", {keeps_shape}},
      {"CenterCropPad Crop DynamicSlice MaxRoiPool MaxUnpool MemcpyFromHost MemcpyToHost Scatter TensorScatter",
       {unknown, exact}},
      {"EfficientNMS_TRT", {unknown, chooses | trait::ranks}},
      // These round each result once, or give no floats of their own.
      {"Affine AffineGrid BitCast BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor BlackmanWindow CastLike EyeLike "
       "GeGLU GivenTensorFill HammingWindow HannWindow If ImageDecoder ImageScaler IsInf IsNaN Loop MelWeightMatrix "
       "MultilevelCropAndResize_TRT Optional OptionalHasElement Pack ParametricSoftplus PyramidROIAlign_TRT "
       "RegexFullMatch Scale ScaledTanh Scan SequenceConstruct SequenceEmpty SequenceErase SequenceInsert "
       "SequenceLength SequenceMap SplitToSequence StringConcat StringNormalizer StringSplit SwiGLU TfIdfVectorizer "
       "Unpack Upsample",
       {}},
  };
}

/// The domain ai.onnx.ml.
inline OperatorRows ml_rows() {
  using enum OpClass;
  using namespace trait;
  return {
      {"TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor", {unknown, chooses | accumulates}},
      {"LinearClassifier LinearRegressor Normalizer SVMClassifier SVMRegressor", {unknown, sums | sums_last_axis}},
      {"Binarizer LabelEncoder OneHotEncoder", {unknown, chooses}},
      {"ArrayFeatureExtractor DictVectorizer FeatureVectorizer Imputer ZipMap", {unknown, exact}},
      {"CastMap CategoryMapper Scaler", {}},
  };
}

/// ONNX Runtime's fused and quantised operators. One that has no row here is taken for ONNX's of the same name.
inline OperatorRows microsoft_rows() {
  using enum OpClass;
  using namespace trait;
  constexpr unsigned integer = computes_quantized;
  return {
      {"Attention", attends({.mask = 3, .past = 4, .pasts = 1, .bias = 5})},
      {"MultiHeadAttention", attends({.mask = 4, .past = 6, .bias = 5})},
      {"DecoderMaskedMultiHeadAttention", attends({.mask = 3, .bias = 4})},
      {"GroupQueryAttention", attends({.past = 3, .bias = 10, .lengths = 5}, leaves_padding)},
      {"SparseAttention", attends({.past = 3})},
      {"DecoderAttention DecoderMaskedSelfAttention DynamicSparseAttention LongformerAttention PackedAttention "
       "PackedMultiHeadAttention PagedAttention SparsePagedAttention",
       attends({})},
      {"AttnLSTM BranchwiseRMSNorm CDist EngramGate FusedGemm FusedMatMul FusedMatMulActivation GatedDeltaNet "
       "GatedRMSNorm GatedRelativePositionBias GemmFastGelu GemmFloat8 HyperConnectionLowRankMix Inverse Irfft "
       "Mamba2Verify MoE RMSNormRotary Rfft RouterGateUpProj SkipLayerNormalization SkipSimplifiedLayerNormalization "
       "TransposeMatMul",
       {unknown, sums | sums_last_axis}},
      {"ConvTransposeWithDynamicPads FusedConv NhwcConv NhwcFusedConv", {unknown, sums | sums_filter}},
      {"BiasSoftmax ComplexMul ComplexMulConj CropAndResize GemmaRotaryEmbedding GroupNorm HyperConnectionPostMix "
       "HyperConnectionPreMix MRotaryEmbedding SkipGroupNorm SparseToDenseMatMul VarlenCausalConvWithState",
       {unknown, sums}},
      {"BiasGelu BiasSplitGelu FastGelu QuickGelu ScaledSiLU", {unknown, offsets}},
      {"ExpandDims", {unknown, exact | rearranges}},
      {"MaxpoolWithMask NGramRepeatBlock NhwcMaxPool RemovePadding ReorderInput ReorderOutput RestorePadding SampleOp "
       "TorchEmbedding UnfoldTensor",
       {unknown, exact}},
      {"DynamicTimeWarping MoEGroupRouter PackedSparseAttentionIndexer SparseAttentionIndexer", {unknown, chooses}},
      {"Sampling", {unknown, trait::random}},
      {"BeamSearch BiasAdd BiasDropout BifurcationDetector BitmaskBiasDropout BitmaskDropout ConvStateReplay "
       "EmbedLayerNormalization GatedAdd GatedDeltaNetStateReplay GreedySearch IsAllFinite LinearAttentionGate "
       "MurmurHash3 NGramHashMapping PackedSparseAttentionIndexerMerge RelativePositionBias SpeculativePrefixCommit "
       "Tokenizer VarlenNGramHashMapping WhisperBeamSearch WordConvEmbedding",
       {}},
      // These hold a compiled model, of which nothing is known.
      {"EPContext Snpe", {.is_listed = false}},
      {"QuantizeBFP QuantizeWithOrder", {unknown, quantizes}},
      {"DequantizeBFP DequantizeWithOrder", {unknown, dequantizes}},
      {"MatMulIntegerToFloat", {unknown, integer, {{0, 4}, {1, 5}}}},
      {"MatMulNBits", {unknown, integer, {{1, 3}}, {}, 4}},
      {"MatMulBnb4 MatMulNBitsQLoRA", {unknown, integer, {{1, no_zero_point}}, {}, 4}},
      {"MatMulNBitsMlp", {unknown, integer, {{3, no_zero_point}, {6, no_zero_point}}, {}, 4}},
      {"MatMulNBitsQkv", {unknown, integer, {{3, no_zero_point}, {6, no_zero_point}, {9, no_zero_point}}, {}, 4}},
      {"GatherBlockQuantized", {unknown, integer, {{0, 3}}, {}, 4}},
      {"QMoE", {unknown, integer, {{2, 11}, {5, 12}, {8, 13}}, {}, 4}},
      {"QEmbedLayerNormalization", {unknown, integer, {{2, 13}, {3, 14}, {4, 15}, {5, 16}, {6, 17}}}},
      {"DynamicQuantizeMatMul", {unknown, integer | quantizes, {{1, 3}}}},
      {"DynamicQuantizeLSTM", {unknown, integer | quantizes, {{1, 9}, {2, 11}}}},
      {"QAttention", {unknown, integer, {{0, 6}, {1, 7}}, {}, 8, Attention{.mask = 5, .past = 8, .pasts = 1}}},
      {"MulInteger", {unknown, integer, {{0, 1}, {2, 3}}}},
      {"QGemm", {unknown, integer, {{0, 2}, {3, 5}}, 7}},
      {"QLinearAdd QLinearConvTranspose QLinearMul", {unknown, integer, {{0, 2}, {3, 5}}, 6}},
      {"QLinearAveragePool QLinearGlobalAveragePool QLinearLeakyRelu QLinearReduceMean QLinearSigmoid QLinearSoftmax",
       {unknown, integer, {{0, 2}}, 3}},
      {"QLinearWhere", {unknown, integer, {{1, 3}, {4, 6}}, 7}},
      {"QLinearConcat", {unknown, integer, {}, 0}},
      // The layout of their codes is their own.
      {"GatherPacked MatMulBlockQuantizedFp4Weight MatMulBlockQuantizedFp8Weight MatMulFpQ4 MatMulInteger16 "
       "MatMulPacked MoEPacked QOrderedAttention QOrderedGelu QOrderedLayerNormalization QOrderedLongformerAttention "
       "QOrderedMatMul ReduceSumInteger",
       {unknown, integer}},
  };
}

}  // namespace onnxprobe::detail::graph
