#include "libshim/recorder.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libshim/identity.h"
#include "libshim/probes/end/end.h"
#include "libshim/probes/host/host_memory.h"
#include "libshim/probes/torch/version.h"
#include "libshim/settings.h"
#include "libshim/stacks/python/graph_runner.h"
#include "libshim/stacks/unwinder.h"

namespace oomtape::shim {
namespace {

Mutex start_mutex;
bool start_tried = false;

Recorder* create_recorder() {
  const Clock clock;
  const Settings settings = read_settings();
  Message header;
  const TapeName name = describe_process(header, clock);
  header.number(wire::Header::ring_limit, settings.ring_limit);

  TapeFile file;
  const auto blocks = file.create(settings.directory.data(), name.data(), header.view());
  auto* recorder =
      blocks.empty() ? nullptr : make_lasting<Recorder>(file, blocks, settings.ring_limit, clock);
  if (recorder == nullptr) {
    say("not recording: cannot make a tape in %s: %m. Set OOMTAPE_DIR to a writable directory.",
        settings.directory.data());
    return nullptr;
  }
  Catalog& catalog = recorder->tape.catalog;
  record_command_and_environment(catalog);
  if (file.on_network()) {
    catalog.note(
        "The tape is on a network file system, which can stall the job and loses the tape's end "
        "if the host fails. A local OOMTAPE_DIR avoids both.");
  }
  return recorder;
}

// What runs for as long as the recording does.
void start_probes(Recorder& recorder) {
  watch_for_the_end(recorder);
  start_host_sampler(recorder);
  name_torch_if_loaded(recorder);
}

void prepare_thread() {
  this_thread.id = static_cast<std::uint32_t>(syscall(SYS_gettid));
  this_thread.find_stack();
  watch_this_thread();
}

}  // namespace

[[gnu::noinline]] Recorder* Recorder::enter_slowly() {
  const KeepErrno keep;
  // Before the lock: a static constructor may be waiting for it, and holds the loader's.
  load_unwinder();
  static pthread_once_t fork_handlers = PTHREAD_ONCE_INIT;
  pthread_once(&fork_handlers,
               [] { pthread_atfork(pause_unwinding, resume_unwinding, abandon_in_child); });
  bool started = false;
  {
    const Lock lock(start_mutex);
    if (!std::exchange(start_tried, true)) {
      current_ = create_recorder();
      started = true;
    }
  }
  Recorder* recorder = current();
  if (recorder == nullptr) return nullptr;
  if (this_thread.id == 0) prepare_thread();
  if (started) start_probes(*recorder);
  return recorder;
}

// Other threads may have been anywhere in the parent's state, so none of it is touched again.
void Recorder::abandon_in_child() {
  start_tried = start_tried && current() == nullptr;
  current_ = nullptr;
  new (&start_mutex) Mutex;
  this_thread = {};
  reset_unwinding_in_child();
  tensorflow_graphs.abandon_running();
  autograd_graphs.abandon_running();
}

[[gnu::flatten, gnu::noinline]] Origin Recorder::origin(const Caller& caller,
                                                        const SiteParts& parts, const Step& step) {
  if (this_thread.request != nullptr) return this_thread.request->origin;
  const Annotation* annotation = this_thread.annotation;
  const SiteParts& known = annotation != nullptr ? annotation->parts : parts;
  const StackId native = stacks.capture(caller);
  const StackId own = python_stacks.capture(native);
  const StackId python = own != StackId{} ? own : published_stack(known.op != TextId{});
  const SiteId site = tape.catalog.site(
      {native, python, known.op, known.shape, known.dtype, python != own ? 1U : 0U});
  return {this_thread.id, site, annotation != nullptr ? annotation->step : step};
}

[[gnu::noinline]] void Recorder::note_resumed() {
  tape.refusals.amend(std::exchange(this_thread.awaits_progress, {}),
                      Message().number(wire::Refusal::resumed_time, tape.clock.now()));
}

}  // namespace oomtape::shim
