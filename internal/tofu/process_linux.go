package tofu

import "syscall"

// endWithParent keeps the tool from applying on, unrecorded, after tofubot was killed.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
