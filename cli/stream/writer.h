#pragma once

#include <memory>

#include "cli/common/output_file.h"
#include "cli/stream/cut.h"
#include "cli/stream/input.h"

namespace gpucrypt::cli {

enum class Encoding { kBinary, kBase64, kBase64OneLine };

// The last stage of a pipeline.
class Writer : public Stage {
 public:
  // Call it after the last piece.
  virtual void finish() {}
};

// A stage that writes `header` and then the pieces made from `input`, in the fastest way that the
// output allows. `cut` tells it how much output to expect.
std::unique_ptr<Writer> make_writer(const OutputFile& output, Encoding encoding, std::string header,
                                    const Input& input, const Cut& cut = {});

}  // namespace gpucrypt::cli
