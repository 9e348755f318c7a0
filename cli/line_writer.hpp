#pragma once

#include <functional>
#include <span>
#include <string>

namespace halfmq::cli {

// Writes lines to standard output, and says which of them have reached their reader.
//
// A pipe takes far more than its reader may ever look at, and a reader such as `head -1` empties it in one go. So a
// pipe is given one line at a time, and the next only once that has been read.
class LineWriter {
 public:
  // The writer stops waiting for the reader once `is_interrupted` returns true.
  explicit LineWriter(std::function<bool()> is_interrupted);

  // Calls `taken` with the index of each line that has reached the reader. False if not all have. Throws if standard
  // output fails, other than by its reader closing a pipe.
  [[nodiscard]] bool write(std::span<const std::string> lines, const std::function<void(std::size_t)>& taken);
  [[nodiscard]] bool reader_has_gone() const;

 private:
  [[nodiscard]] bool pass_on(std::string_view line);
  [[nodiscard]] bool await_empty_pipe();

  std::function<bool()> is_interrupted_;
  bool is_pipe_ = false;
};

}  // namespace halfmq::cli
