#include "cli/framework/input.hpp"

#include <termios.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "base/defer.hpp"
#include "base/subprocess.hpp"

namespace space::cli {

std::string read_secret(std::string_view prompt) {
  termios shown{};
  std::string secret;
  if (::tcgetattr(STDIN_FILENO, &shown) != 0) {
    secret.resize(64 * kKiB);
    secret.resize(std::cin.read(secret.data(), std::ssize(secret)).gcount());
    return secret;
  }
  termios hidden = shown;
  hidden.c_lflag = (hidden.c_lflag & ~ECHO) | ECHONL;
  ::tcsetattr(STDIN_FILENO, TCSANOW, &hidden);
  const Defer show{[&] { ::tcsetattr(STDIN_FILENO, TCSANOW, &shown); }};
  write_all(STDERR_FILENO, cat(prompt, ": "));
  std::getline(std::cin, secret);
  return secret;
}

std::string read_password() {
  const std::string text{without_bom(read_secret("Password"))};
  return text.substr(0, text.find_last_not_of("\r\n") + 1);
}

std::string read_text_file(const fs::path& path) {
  const std::string text = read_file(path);
  if (text.find('\0') != std::string::npos)
    throw Error(Code::invalid_argument, path, " holds NUL bytes, as UTF-16 does: save it as UTF-8");
  return std::string{without_bom(text)};
}

// A thread copies standard input into a pipe. Making standard input itself non-blocking would also
// affect the shell, which shares the open file.
Stream open_stdin_stream() {
  Pipe pipe = make_pipe();
  std::thread{[out = std::move(pipe.write)] {
    sigset_t all;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
    std::string buffer(64 * kKiB, '\0');
    for (;;) {
      const ssize_t got = ::read(STDIN_FILENO, buffer.data(), buffer.size());
      if (got <= 0 || ::write(out.get(), buffer.data(), got) != got) return;
    }
  }}.detach();
  return Stream{std::move(pipe.read)};
}

}  // namespace space::cli
