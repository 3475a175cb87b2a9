#include "libshim/tape/tape_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "libshim/base/pages.h"

namespace oomtape::shim {
namespace {

constexpr std::uint64_t kFirstExtent = 64 << 10;
constexpr std::size_t kMostExtents = 1 << 18;
// History stops growing while the job's checkpoints still have this much room, or a twentieth of
// a smaller file system. What a report cannot do without may take all but the last of it.
constexpr std::uint64_t kLeftByHistory = 1 << 30;
constexpr std::uint64_t kLeftAlways = 1 << 20;

constexpr std::array<std::uint32_t, 7> kNetworkFileSystems = {0x6969 /* NFS */,
                                                              0x0bd00bd0 /* Lustre */,
                                                              0x47504653 /* GPFS */,
                                                              0xff534d42 /* CIFS */,
                                                              0xfe534d42 /* SMB2 */,
                                                              0x00c36400 /* Ceph */,
                                                              0x19830326 /* BeeGFS */};

void make_directories(const char* directory) {
  Path path{};
  std::snprintf(path.data(), path.size(), "%s/", directory);
  for (char* slash = std::strchr(&path[1], '/'); slash != nullptr;
       slash = std::strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path.data(), 0777);
    *slash = '/';
  }
}

bool has_room(const struct statfs& system, std::uint64_t bytes, TapeFile::Need need) {
  if (system.f_blocks == 0) return true;  // it does not say
  const auto unit = static_cast<std::uint64_t>(system.f_bsize);
  const std::uint64_t left = need == TapeFile::Need::kEssential
                                 ? kLeftAlways
                                 : std::min(kLeftByHistory, system.f_blocks * unit / 20);
  return system.f_bavail * unit >= bytes + left;
}

// Going past `ulimit -f` raises SIGXFSZ.
bool within_size_limit(std::uint64_t size) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

char* map(const Descriptor& file, std::uint64_t offset, std::uint64_t bytes, int sharing) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sharing, file.number(),
                     static_cast<off_t>(offset));
  if (pages == MAP_FAILED) return nullptr;
  madvise(pages, bytes, MADV_DONTFORK);  // a child starts its own tape
  return static_cast<char*>(pages);
}

}  // namespace

std::span<layout::Block> TapeFile::create(const char* directory, const char* name,
                                          std::string_view header) {
  extents_ = map_array<std::span<char>>(kMostExtents + 1);
  if (extents_ == nullptr) return {};
  make_directories(directory);
  id_ = clock_microseconds(CLOCK_REALTIME) << 12 ^ static_cast<std::uint64_t>(getpid());
  for (int copy = 1;; ++copy) {
    const int length =
        copy == 1
            ? std::snprintf(path_.data(), path_.size(), "%s/%s.tape", directory, name)
            : std::snprintf(path_.data(), path_.size(), "%s/%s-%d.tape", directory, name, copy);
    errno = ENAMETOOLONG;
    if (length >= static_cast<int>(path_.size())) return {};
    const Descriptor file(path(), O_RDWR | O_CREAT | O_EXCL, 0600);
    if (!file && errno == EEXIST) continue;
    struct stat identity {};
    if (!file || fstat(file.number(), &identity) != 0) return {};
    device_ = identity.st_dev;
    inode_ = identity.st_ino;
    // The mapping keeps the lock, which tells a reader in any container that the process lives.
    flock(file.number(), LOCK_EX | LOCK_NB);
    const auto blocks = add_extent(file, kFirstExtent, Need::kEssential, header);
    const KeepErrno cause;
    if (blocks.empty()) unlink(path());
    return blocks;
  }
}

std::span<layout::Block> TapeFile::grow(std::uint64_t bytes, Need need) {
  const Descriptor file(path(), O_RDWR | O_NOFOLLOW | O_NONBLOCK);
  struct stat identity {};
  if (!file || fstat(file.number(), &identity) != 0) return {};
  errno = ESTALE;
  if (identity.st_dev != device_ || identity.st_ino != inode_) return {};
  if (static_cast<std::uint64_t>(identity.st_size) < size_) return {};  // someone has cut it
  return add_extent(file, bytes, need, {});
}

bool TapeFile::maps(const void* address) const {
  for (const std::span<char>* extent = extents_; !extent->empty(); ++extent) {
    if (extent->data() <= address && address < extent->data() + extent->size()) return true;
  }
  return false;
}

std::span<layout::Block> TapeFile::add_extent(const Descriptor& file, std::uint64_t bytes,
                                              Need need, std::string_view header) {
  const std::uint64_t page = page_size();
  bytes = std::max(bytes / page, std::uint64_t{2}) * page;

  struct statfs system {};
  if (fstatfs(file.number(), &system) != 0) return {};
  on_network_ = std::find(kNetworkFileSystems.begin(), kNetworkFileSystems.end(),
                          static_cast<std::uint32_t>(system.f_type)) != kNetworkFileSystems.end();
  errno =
      !within_size_limit(size_ + bytes) || extent_count_ == kMostExtents ? EFBIG
      : !has_room(system, bytes, need)
          ? ENOSPC
          : posix_fallocate(file.number(), static_cast<off_t>(size_), static_cast<off_t>(bytes));
  char* extent = errno == 0 ? map(file, size_, bytes, MAP_SHARED) : nullptr;
  if (extent == nullptr) return {};
  extents_[extent_count_++] = {extent, bytes};
  madvise(extent, bytes, MADV_DONTDUMP);

  const layout::ExtentHeader fixed{layout::kExtentMagic,
                                   layout::kFormatVersion,
                                   static_cast<std::uint32_t>(header.size()),
                                   id_,
                                   size_,
                                   bytes};
  std::copy(header.begin(), header.end(), extent + sizeof fixed);
  std::memcpy(extent, &fixed, sizeof fixed);

  // Core dumps leave out shared file mappings, but hold the whole of a private one that has a
  // dirty page, and its other pages follow the file. So the first page has no use but the header.
  if (char* twin = map(file, size_, bytes, MAP_PRIVATE)) {
    *static_cast<volatile char*>(twin) = *extent;
  }
  size_ += bytes;
  return {reinterpret_cast<layout::Block*>(extent + page), (bytes - page) / layout::kBlockSize};
}

}  // namespace oomtape::shim
