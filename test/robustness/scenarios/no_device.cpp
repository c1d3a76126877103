// Machines whose GPU is hidden, forbidden or faulty.
#include <fcntl.h>
#include <grp.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "test/robustness/harness/driver.h"
#include "test/robustness/harness/process.h"
#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

// In this process's view alone, the device nodes become empty files that only root may open.
void become_a_user_without_access() {
  constexpr uid_t kNobody = 65534;
  driver_symbol("cuInit");  // That user may be unable to read the library's folder.
  enter_private_mounts();
  require(mount("none", "/dev", "tmpfs", 0, "mode=755") == 0, "an empty /dev");
  for (const char* node : {"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia0"}) {
    require(close(open(node, O_CREAT | O_WRONLY, 0600)) == 0, node);
  }
  // The driver would otherwise run its setuid helper to make new nodes.
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "no new privileges");
  if (setgroups(0, nullptr) != 0 || setgid(kNobody) != 0 || setuid(kNobody) != 0) {
    skip("needs to change to another user");
  }
}

SCENARIO(each_backend) {
  const Library automatic("auto");
  const Library required("gpu");
  const Sample sample = Sample::from_arguments();
  if (number_argument("unprivileged", "0") != 0) {
    become_a_user_without_access();
  }
  const Record devices = Record().add("devices", automatic.text(GPUCRYPT_PARAM_DEVICES));
  for (const Library* library : {&automatic, &required}) {
    report(*library, try_sample(*library, sample), devices);
  }
}

}  // namespace
}  // namespace robustness
