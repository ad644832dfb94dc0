// How a search talks to the process that times its candidates, over that one's standard input and output. A
// message is a line, `VERB BYTES NUMBER...`, and that many bytes. This header needs no LLVM.
//
//   input      a parameter's dense values, one message for each in order
//   baseline   a Module whose results the others must match. Numbers: kProtocolVersion; whether
//              it runs on a GPU; CPU threads; the seconds after which a candidate counts as hung; then for
//              each result its relative and absolute tolerance, and how many elements may fail.
//              Answer: `ready`, with the machine's name.
//   module     a candidate, which joins the queue
//   time       checks and times the queue one by one. Number: the best time so far.
//   race       checks the queue, and times it in turns. Number: the rounds.
//
// The last two empty the queue, and have one answer for each candidate, in order: `timed` with the seconds,
// or `wrong`, `crashed` or `hung` with a reason. After `error`, with a reason, the worker is replaced.
#pragma once

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace nautilus {

inline constexpr int kProtocolVersion = 1;

struct Message {
  std::string verb, bytes;
  std::vector<double> numbers;

  std::string headline() const {
    std::ostringstream line;
    line.precision(17);
    line << verb << ' ' << bytes.size();
    for (double number : numbers)
      line << ' ' << number;
    return line.str() + '\n';
  }

  /// Sizes `bytes` for what follows. False if that is more than `mostBytes`, or the line is no headline.
  bool parseHeadline(const std::string &text, size_t mostBytes) {
    std::istringstream line(text);
    size_t size = 0;
    if (!(line >> verb >> size) || size > mostBytes)
      return false;
    numbers.clear();
    for (std::string word; line >> word;)
      numbers.push_back(std::strtod(word.c_str(), nullptr));
    bytes.resize(size);
    return true;
  }
};

} // namespace nautilus
