#include "analyzer/input/mapped_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "analyzer/input/input_error.h"

namespace oomtape {

MappedFile::MappedFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) throw InputError(path, std::strerror(errno));
  locked_ = flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  flock(file, LOCK_UN);
  struct stat status {};
  fstat(file, &status);
  const auto size = static_cast<std::size_t>(status.st_size);
  void* pages = size != 0 ? mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0) : nullptr;
  const int error = errno;
  close(file);
  if (pages == MAP_FAILED) throw InputError(path, std::strerror(error));
  bytes_ = {static_cast<const char*>(pages), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::read_ahead() const {
  // The kernel cuts a request to the device's read-ahead, which is this by default.
  constexpr std::size_t kPiece = 128 << 10;
  for (std::size_t offset = 0; offset < bytes_.size(); offset += kPiece) {
    const std::string_view piece = bytes_.substr(offset, kPiece);
    madvise(const_cast<char*>(piece.data()), piece.size(), MADV_WILLNEED);
  }
}

void MappedFile::release(std::string_view part) const {
  const std::size_t within_page = (part.data() - bytes_.data()) % getpagesize();
  madvise(const_cast<char*>(part.data()) - within_page, part.size() + within_page, MADV_DONTNEED);
}

}  // namespace oomtape
