package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is a constant because source archives and container images are built without Git tags.
const release = "0.1.0"

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Printf("sett %s (%s, %s/%s)\n", getVersion(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}

// getVersion returns release, with the commit hash appended if the binary was built in a Git checkout.
func getVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return fmt.Sprintf("%s+%.7s", release, setting.Value)
			}
		}
	}
	return release
}
