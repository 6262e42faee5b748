#pragma once

// The kernel's part of the Windows API. All of <windows.h> would bring macros such as ERROR and GetMessage into the
// user's file, and a Winsock that clashes with <winsock2.h>. The user may still include it, before this or after.

#include <cstdarg>

// <windows.h> names the processor for the headers below.
#if defined(_M_X64) && !defined(_AMD64_)
#define _AMD64_
#elif defined(_M_ARM64) && !defined(_ARM64_)
#define _ARM64_
#endif

#pragma push_macro("NOMINMAX")
#undef NOMINMAX
#define NOMINMAX
#include <windef.h>
#pragma pop_macro("NOMINMAX")

#include <winbase.h>

#include <cstdint>
#include <memory>
#include <system_error>

namespace onnxprobe::detail::platform::windows {

inline std::error_code error_of(DWORD number) { return {static_cast<int>(number), std::system_category()}; }

inline std::error_code last_error() { return error_of(::GetLastError()); }

inline HANDLE handle_of(std::intptr_t number) { return reinterpret_cast<HANDLE>(number); }

inline std::intptr_t number_of(HANDLE handle) { return reinterpret_cast<std::intptr_t>(handle); }

struct HandleCloser {
  void operator()(HANDLE handle) const { ::CloseHandle(handle); }
};

using OwnedHandle = std::unique_ptr<void, HandleCloser>;

/// Large transfers can fail for lack of kernel memory, above all on network drives.
inline constexpr std::size_t largest_transfer = std::size_t{1} << 24U;

}  // namespace onnxprobe::detail::platform::windows
