// A program for windows_test.cpp to start. Its first argument says what it does.

#include <process.h>
#include <windows.h>

#include <filesystem>
#include <iostream>
#include <string>

int wmain(int count, wchar_t** words) {
  const std::wstring verb = words[1];
  if (verb == L"arguments") {
    for (int i = 1; i < count; ++i) std::cout << '<' << std::filesystem::path(words[i]).string() << ">\n";
    return 0;
  }
  if (verb == L"answer") {
    std::string line;
    std::getline(std::cin, line);
    std::cout << line << std::endl;
    std::cerr << "rest";
    ::ExitProcess(std::stoul(words[2], nullptr, 0));
  }
  if (verb == L"start") {
    const std::intptr_t started = ::_wspawnl(_P_NOWAIT, words[0], L"child", L"hang", nullptr);
    std::cout << ::GetProcessId(reinterpret_cast<HANDLE>(started)) << std::endl;
  }
  for (;;) ::Sleep(INFINITE);
}
