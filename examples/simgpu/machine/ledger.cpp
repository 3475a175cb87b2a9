#include "examples/simgpu/machine/ledger.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

namespace simgpu {
namespace {

constexpr int kMaxProcesses = 2048;
constexpr int kSetOpenFileLock = 37;  // F_OFD_SETLK, which glibc 2.17 does not name

class File {
 public:
  File(const std::string& path, int flags) : fd_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (fd_ >= 0) close(fd_);
  }
  int fd() const { return fd_; }

 private:
  int fd_;
};

bool set_row_lock(int file, off_t row, short type) {
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = row, .l_len = 1};
  return fcntl(file, kSetOpenFileLock, &lock) == 0;
}

}  // namespace

struct Ledger::Row {
  std::atomic<pid_t> pid;
  std::atomic<Bytes> bytes[kPinnedAccount + 1];

  void reset(pid_t owner) {
    for (auto& held : bytes) held = 0;
    pid = owner;
  }
};

// All zeros is an empty table.
struct Ledger::Table {
  std::atomic<int> rows_touched;
  Row rows[kMaxProcesses];

  std::span<Row> touched() {
    return {rows, rows + std::clamp<int>(rows_touched, 0, kMaxProcesses)};
  }
};

std::unique_ptr<Ledger> Ledger::open(const Settings& settings, Role role) {
  std::unique_ptr<Ledger> ledger(new Ledger(settings));
  if (const char* problem = ledger->attach(role)) {
    std::fprintf(stderr, "simgpu: SIMGPU_STATE=%s: %s\n", settings.state_path.c_str(), problem);
    return nullptr;
  }
  return ledger;
}

Ledger::~Ledger() {
  if (table_ != nullptr) munmap(table_, sizeof(Table));
}

// Returns what went wrong, or null. The mapping keeps the file open, and with it the row's lock, so
// a job may close every descriptor.
const char* Ledger::attach(Role role) {
  const bool shared = !settings_.state_path.empty();
  const File file(settings_.state_path, O_RDWR | O_CREAT);
  if (shared) {
    struct stat status;
    if (file.fd() < 0 || fstat(file.fd(), &status) != 0) return std::strerror(errno);
    if (status.st_size != 0 && status.st_size != sizeof(Table)) return "not a state file";
    if (ftruncate(file.fd(), sizeof(Table)) != 0) return std::strerror(errno);
  }
  void* mapping = mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE,
                       shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file.fd(), 0);
  if (mapping == MAP_FAILED) return std::strerror(errno);
  madvise(mapping, sizeof(Table), MADV_DONTFORK);
  table_ = static_cast<Table*>(mapping);
  if (role == Role::kHolder && !claim_row(file.fd())) return "too many processes";
  return nullptr;
}

bool Ledger::claim_row(int file) {
  for (int row = 0; row < kMaxProcesses; ++row) {
    if (file >= 0 && !set_row_lock(file, row, F_WRLCK)) continue;
    own_ = &table_->rows[row];
    own_->reset(getpid());
    int touched = table_->rows_touched;
    while (touched <= row && !table_->rows_touched.compare_exchange_weak(touched, row + 1)) {
    }
    return true;
  }
  return false;
}

void Ledger::clear_dead_rows() {
  std::optional<File> file;
  for (Row& row : table_->touched()) {
    if (&row == own_ || row.pid == 0) continue;
    if (!file) file.emplace(settings_.state_path, O_RDWR);
    if (!set_row_lock(file->fd(), &row - table_->rows, F_WRLCK)) continue;
    row.reset(0);
    set_row_lock(file->fd(), &row - table_->rows, F_UNLCK);
  }
}

Bytes Ledger::capacity(Account account) const {
  return account == kPinnedAccount ? settings_.pinned : settings_.memory;
}

Bytes Ledger::used(Account account) const {
  Bytes sum = 0;
  for (const Row& row : table_->touched()) sum += row.bytes[account];
  return sum;
}

bool Ledger::take(Account account, Bytes bytes) {
  if (bytes > capacity(account)) return false;
  while (used(account) + bytes <= capacity(account) || free(account) >= bytes) {
    own_->bytes[account] += bytes;
    // Of two processes that race for the same bytes, at least one sees the other's claim here.
    if (bytes == 0 || used(account) <= capacity(account)) return true;
    give_back(account, bytes);
  }
  return false;
}

void Ledger::give_back(Account account, Bytes bytes) { own_->bytes[account] -= bytes; }

Bytes Ledger::free(Account account) {
  clear_dead_rows();
  return capacity(account) - std::min(capacity(account), used(account));
}

std::vector<Ledger::Holder> Ledger::holders(Account account) {
  clear_dead_rows();
  std::vector<Holder> holders;
  for (const Row& row : table_->touched()) {
    if (const Bytes bytes = row.bytes[account]) holders.push_back({row.pid, bytes});
  }
  return holders;
}

}  // namespace simgpu
