// nautilus-measure: checks and times a search's candidates. See nautilus/Tuning/Protocol.h.
#include "Bench.h"

#include "nautilus/Module/Error.h"

#include <iostream>
#include <utility>

using namespace nautilus;

static void answer(const Message &message) { std::cout << message.headline() << message.bytes << std::flush; }

static void serve() {
  constexpr size_t kLargestMessage = size_t{1} << 36;
  std::optional<measure::Bench> bench;
  std::vector<std::string> queue;
  for (std::string line; std::getline(std::cin, line);) {
    Message message;
    if (!message.parseHeadline(line, kLargestMessage) ||
        !std::cin.read(message.bytes.data(), message.bytes.size()))
      throw InputError("a message is malformed or cut short");
    const bool isOrder = bench && message.numbers.size() == 1;
    if (message.verb == "input" || message.verb == "module") {
      queue.push_back(std::move(message.bytes));
    } else if (message.verb == "baseline") {
      answer({"ready", bench.emplace(std::exchange(queue, {}), message).machineName()});
    } else if (message.verb == "time" && isOrder) {
      for (const std::string &module : std::exchange(queue, {}))
        answer(bench->time(module, message.numbers[0]));
    } else if (message.verb == "race" && isOrder && message.numbers[0] >= 1) {
      for (const Message &each : bench->race(std::exchange(queue, {}), message.numbers[0]))
        answer(each);
    } else {
      throw InputError("the message '" + message.verb + "' is unknown or out of place");
    }
  }
}

int main(int argc, char **) {
  if (argc > 1) {
    std::cerr << "nautilus-measure takes no arguments: `nautilus-run --tune` starts it, and talks to it\n";
    return 1;
  }
  std::ios::sync_with_stdio(false);
  try {
    serve();
  } catch (const std::exception &error) {
    // After a fault a GPU's context is of no further use.
    answer({"error", error.what()});
    return 2;
  }
}
