#include "analyzer/cli/run/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>

#include "proto/run.pb.h"

namespace oomtape {
namespace {

namespace fs = std::filesystem;
using observed::Record;

std::uint64_t now() { return wall_time().time_since_epoch().count(); }

// A time limit and a cancellation both come as SIGTERM.
bool is_time_limit(int signal, pid_t sender) {
  std::string name;
  std::ifstream(fmt::format("/proc/{}/comm", sender)) >> name;
  const std::time_t slurm_end = number_in("SLURM_JOB_END_TIME");
  return signal == SIGXCPU || name == "timeout" ||
         (slurm_end > 0 && std::time(nullptr) >= slurm_end);
}

}  // namespace

Journal::Journal(const Launch& launch) : launch_(launch) {
  for (fs::path folder = launch.directory;
       fs::symlink_status(folder, error_).type() == fs::file_type::not_found;
       folder = folder.parent_path()) {
    made_.push_back(folder);
  }
  fs::create_directories(launch.directory, error_);
  if (error_) return;
  std::string name =
      launch.directory / fmt::format("{}XXXXXX{}", RunRecords::prefix(launch.id), kOpenRecord);
  file_ = mkostemps(name.data(), kOpenRecord.size(), O_APPEND | O_CLOEXEC);
  if (file_ < 0) {
    error_ = {errno, std::generic_category()};
    return;
  }
  path_ = name;
  flock(file_, LOCK_EX | LOCK_NB);
  Record record;
  record.set_run_id(launch.id);
  record.set_host(host_name());
  record.set_shared(launch.shared);
  if (!record.SerializeToFileDescriptor(file_)) error_ = {errno, std::generic_category()};
}

Journal::~Journal() { ::close(file_); }

void Journal::append(const Record& record) const {
  std::ignore = record.SerializeToFileDescriptor(file_);
}

void Journal::note_job(pid_t pid) {
  Record record;
  record.set_job_pid(pid);
  append(record);
}

void Journal::note_stop(int signal, pid_t sender) {
  Record record;
  record.mutable_stop()->set_time(now());
  record.mutable_stop()->set_signal(signal);
  record.mutable_stop()->set_time_limit(is_time_limit(signal, sender));
  append(record);
}

void Journal::note_kills(std::uint64_t count, std::uint64_t total) {
  Record record;
  observed::Kills& kills = *record.add_kills();
  kills.set_time(now());
  kills.set_count(count);
  kills.set_total(total);
  append(record);
}

void Journal::note_all_kills_seen() {
  Record record;
  record.set_all_kills_seen(true);
  append(record);
}

void Journal::note_restart(const std::string& run_id) {
  Record record;
  record.set_last_restart(run_id);
  append(record);
}

void Journal::note_end(int wait_status) {
  Record record;
  record.mutable_end()->set_time(now());
  if (WIFEXITED(wait_status)) {
    record.mutable_end()->set_exit_code(WEXITSTATUS(wait_status));
  } else {
    record.mutable_end()->set_signal(WTERMSIG(wait_status));
  }
  append(record);
}

bool Journal::ended_by_kill() const {
  return kills_before_failure(RunRecords::read(path_).value_or(Record())) != 0;
}

bool Journal::is_first_to_tell(const std::string& news) {
  if (!launch_.shared) return true;
  const int directory = open(launch_.directory.c_str(), O_RDONLY | O_CLOEXEC);
  flock(directory, LOCK_EX);
  const bool first =
      std::ranges::none_of(RunRecords(launch_.directory).of(launch_.id), [&](const Record& other) {
        return std::find(other.told().begin(), other.told().end(), news) != other.told().end();
      });
  Record record;
  record.add_told(news);
  append(record);
  ::close(directory);
  return first;
}

void Journal::close(bool keep) {
  std::error_code ignored;
  if (keep) return fs::rename(path_, fs::path(path_).replace_extension(kClosedRecord), ignored);
  fs::remove(path_, ignored);
  for (const fs::path& folder : made_) rmdir(folder.c_str());
}

bool is_observed_already(const Launch& launch) {
  return launch.shared &&
         std::ranges::any_of(RunRecords(launch.directory).of(launch.id), [](const Record& record) {
           return !record.shared() && !record.has_end();
         });
}

}  // namespace oomtape
