// Python's tracebacks, as the interpreter, IPython, Rich and TensorFlow's graphs print them.
#include <utility>

#include "analyzer/input/log/rule.h"

namespace oomtape::logs {
namespace {

constexpr std::size_t kMostFrames = 256;

void begin(ProcessLog& writer, bool of_definition) {
  writer.traceback = {.of_definition = of_definition};
  writer.open(Block::kTraceback);
}

void traceback_starts(Transcript& log, const Match& /*match*/) {
  log.writer().close(Block::kException);
  begin(log.writer(), false);
}

// TensorFlow 2 prints where the op was created within the exception, before the error itself.
void node_stack_starts(Transcript& log, const Match& /*match*/) {
  const std::optional<LineNumber> exception_line = log.writer().traceback.exception_line;
  begin(log.writer(), false);
  log.writer().traceback.exception_line = exception_line;
}

void definition_starts(Transcript& log, const Match& /*match*/) {
  begin(log.writer(), true);
  if (Refusal* refusal = log.writer().refusals.current()) refusal->defined_at.clear();
}

void add_frame(ProcessLog& writer, Frame frame) {
  // The head of a traceback is often cut off.
  if (!writer.is_open(Block::kTraceback)) begin(writer, false);
  writer.open(Block::kTraceback);
  frame.python = true;
  writer.traceback.pins = false;
  Refusal* refusal = writer.refusals.current();
  if (writer.traceback.of_definition && refusal != nullptr) {
    Frames& stack = refusal->defined_at;
    if (stack.size() < kMostFrames) stack.insert(stack.begin(), std::move(frame));
    return;
  }
  Frames& frames = writer.traceback.frames;
  if (frames.size() == kMostFrames) frames.erase(frames.begin() + kMostFrames / 2);
  frames.push_back(std::move(frame));
}

void frame(Transcript& log, const Match& match) {
  add_frame(log.writer(),
            {.function = match.text(3), .file = match.text(1), .line = match.integer(2)});
}

void notebook_frame(Transcript& log, const Match& match) {
  frame(log, match);
  log.writer().traceback.quotes_source = true;
}

void notebook_heading(Transcript& log, const Match& match) {
  log.writer().traceback.quotes_source = true;
  log.writer().traceback.heading = Frame{.function = match.text(2), .file = match.text(1)};
  log.writer().open(Block::kTraceback);
}

void notebook_source(Transcript& log, const Match& match) {
  ProcessLog& writer = log.writer();
  if (!writer.traceback.quotes_source) return;
  writer.open(Block::kTraceback);
  if (!match.has(1) || !writer.traceback.heading) return;
  Frame called = *std::exchange(writer.traceback.heading, std::nullopt);
  called.line = match.integer(2);
  add_frame(writer, std::move(called));
}

void pinning_source(Transcript& log, const Match& /*match*/) {
  log.writer().traceback.pins = !log.writer().traceback.quotes_source;
}

// A traceback starts at the frame that caught the exception, so one that starts at the top of a
// script was not caught. A prompt or a notebook catches everything.
bool ended_the_program(const Traceback& traceback) {
  static const Pattern interactive(R"(^<(?:stdin|ipython|python-input)|^Cell |^Input |ipykernel)");
  if (traceback.frames.empty()) return false;
  const Frame& outermost = traceback.frames.front();
  return (outermost.function == "<module>" || outermost.function == "_run_module_as_main") &&
         !interactive.occurs_in(outermost.file);
}

void exception(Transcript& log, const Match& match) {
  ProcessLog& writer = log.writer();
  writer.close(Block::kTraceback);
  writer.open(Block::kException);
  if (writer.traceback.of_definition) return;
  writer.traceback.exception_line = log.line().number;
  if (ended_the_program(writer.traceback)) writer.dead = true;
  const std::string_view name = match.view(2);
  // These are a launcher's way of saying that a worker failed.
  if (name == "ChildFailedError" || name == "ProcessRaisedException") return;
  const bool interrupted = name == "KeyboardInterrupt";
  Ending ending =
      ending_of(log, interrupted ? Ending::Reason::kCancelled : Ending::Reason::kError, "Python");
  ending.text = match.text(1);
  log.ended(std::move(ending));
}

// A forum takes "<module>" for a tag, and leaves nothing after "in".
constexpr const char* kFrame = R"re(File "(.*?)", line (\d+)(?:, in ?([^ ]*).*)?$)re";

}  // namespace

Dialect traceback_rules() {
  return {
      {"Traceback (most recent", R"(Traceback \(most recent call last\))", traceback_starts},
      {"Detected at node", R"(defined at \(most recent call last\))", node_stack_starts},
      {"Caused by op", "Caused by op .* defined at:", definition_starts},
      {"Original stack trace for", "Original stack trace for '", definition_starts},
      {"\", line ", kFrame, frame},
      {"\u201d, line ", kFrame, frame},
      {", line \x1b", kFrame, frame},
      {Block::kTraceback, R"(^(?:File )?(\S+\.\w+):(\d+),? in ([^ (]+))", notebook_frame},
      {Block::kTraceback, R"(^(Cell In ?\[\d*\]), line (\d+)(?:, in ([^ (]+))?)", notebook_frame},
      // Colab's copy makes a Markdown link of the file.
      {Block::kTraceback,
       R"(^\[?(\S+?\.py[cx]?|<ipython-input\S+?>|Input In \[\d*\],)(?:\]\(\S*\))? in ?(<[^>]*>|[^ (]*))",
       notebook_heading},
      {Block::kTraceback, R"(^(-+> ?|\xe2\x9d\xb1 )?(\d+)(?: |$))", notebook_source},
      {Block::kTraceback, R"(pin_memory=True|\.pin_memory\(\)$)", pinning_source},
      {Block::kTraceback,
       R"((?:^|[\]|] )((?:\w+\.)*([A-Z]\w*(?:Error|Exception|Interrupt|Exit)|Exception))"
       R"((?::.*|$| \(see above.*)))",
       exception},
  };
}

}  // namespace oomtape::logs
