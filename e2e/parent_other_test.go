//go:build !linux

package e2e

import "syscall"

// dieWithParent has no equivalent here: only the test's cleanup ends a process.
func dieWithParent() *syscall.SysProcAttr { return nil }
