#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <onnxprobe/store/decimal.hpp>

namespace decimal_test {

using onnxprobe::detail::store::whole_real;
using Limits = std::numeric_limits<double>;

TEST_CASE("a real number is read as the compiler reads it") {
  CHECK(whole_real("12") == 12.0);
  CHECK(whole_real("0.1") == 0.1);
  CHECK(whole_real("-.5") == -.5);
  CHECK(whole_real("3.") == 3.);
  CHECK(whole_real("9.999999747378752e-06") == 9.999999747378752e-06);
  CHECK(whole_real("1.25E+3") == 1.25E+3);
  CHECK(whole_real("1.7976931348623157e308") == Limits::max());
  CHECK(whole_real("5e-324") == Limits::denorm_min());
  CHECK(whole_real("-Inf") == -Limits::infinity());
  CHECK(std::isnan(whole_real("nan").value()));
  CHECK(std::signbit(whole_real("-0.0").value()));
}

TEST_CASE("a text that is more or less than a real number is none") {
  for (const char* text : {"", "-", ".", "e5", "1e", "1e+", "1e+-2", "1e2.5", "1.2.3", "--1", "+1", " 1", "1 ", "1,5",
                           "0x10", "infinite"}) {
    CAPTURE(text);
    CHECK_FALSE(whole_real(text).has_value());
  }
}

}  // namespace decimal_test
