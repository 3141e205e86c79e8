//go:build !linux

package tofu

import "syscall"

// endWithParent is something that only Linux can do.
func endWithParent(*syscall.SysProcAttr) {}
