#include "analyzer/cli/page_file.h"

#include "analyzer/analysis/wording.h"
#include "analyzer/cli/log.h"

namespace oomtape {

PageFile::PageFile(const std::optional<std::string>& path, const std::vector<std::string>& inputs) {
  if (!path) return;
  path_ = *path;
  file_.emplace(path_, inputs).refuse_terminal();
}

void PageFile::write(StatusLine& status, const std::function<void(std::ostream&)>& page,
                     const std::function<void()>& usual) {
  Bytes size = 0;
  if (file_) {
    status.show("drawing the page");
    page(file_->stream());
    size = file_->finish();
  }
  status.end();
  if (file_ && file_->is_standard_output()) return;
  usual();
  if (file_) log_info("wrote " + size_text(size) + " to " + path_);
}

}  // namespace oomtape
