package main

import (
	"os"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// abortOnCrash makes a panic, a fatal runtime error or a signal such as SIGBUS end the process with
// SIGABRT. By default Go exits with status 2, which is exitUsage, and a service manager must not
// restart the broker after that status.
func abortOnCrash() { debug.SetTraceback("crash") }

// disableCoreDumps keeps SIGABRT from writing messages and password hashes to a core file, unless
// the operator asks for one with GOTRACEBACK=crash.
func disableCoreDumps() {
	if os.Getenv("GOTRACEBACK") != "crash" {
		_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}) // lowering a limit cannot fail
	}
}
