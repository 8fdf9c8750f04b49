package nodedir

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/settmq/sett/cluster/internal/peer"
	"github.com/settmq/sett/core/store"
	"github.com/settmq/sett/internal/datadir"
)

// BaseFormatLine is the content of FORMAT at store.FeatureBase.
const BaseFormatLine = "sett cluster format 1\n"

// featureFormatPrefix replaces BaseFormatLine above store.FeatureBase. The version follows it.
const featureFormatPrefix = "sett cluster format 1, feature version "

// Features holds a node's feature versions. The required one is stored in the FORMAT file,
// which every release checks before it reads anything else, and it never decreases.
type Features struct {
	Dir       Dir
	Supported store.FeatureVersion

	mu       sync.Mutex // held while FORMAT is rewritten
	required atomic.Uint32
}

// Load reads the required version, and returns an error if it is above f.Supported.
func (f *Features) Load() error {
	format, _, _ := datadir.ReadFormat(string(f.Dir)) // LoadIdentity reports the error
	required, _ := ParseFormatLine(format)
	f.required.Store(uint32(required))
	return store.CheckFeatureVersion(required, f.Supported)
}

// Range returns the versions for a handshake.
func (f *Features) Range() peer.FeatureRange {
	return peer.FeatureRange{Required: store.FeatureVersion(f.required.Load()), Supported: f.Supported}
}

// Require durably raises the required version to version, unless it is that high already.
func (f *Features) Require(version store.FeatureVersion) error {
	if version <= f.Range().Required {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if version <= f.Range().Required {
		return nil
	}
	if err := datadir.WriteFormat(string(f.Dir), encodeFormatLine(version)); err != nil {
		return fmt.Errorf("cannot store feature version %d: %w", version, err)
	}
	f.required.Store(uint32(version))
	return nil
}

// Scrub rewrites the FORMAT file if it has changed on disk.
func (f *Features) Scrub() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	expected := encodeFormatLine(f.Range().Required)
	if actual, _, _ := datadir.ReadFormat(string(f.Dir)); actual == expected {
		return nil
	}
	return datadir.WriteFormat(string(f.Dir), expected)
}

func encodeFormatLine(required store.FeatureVersion) string {
	if required == store.FeatureBase {
		return BaseFormatLine
	}
	return fmt.Sprintf("%s%d\n", featureFormatPrefix, required)
}

// ParseFormatLine returns the feature version that a FORMAT line requires, and whether the line is
// that of a cluster node.
func ParseFormatLine(line string) (required store.FeatureVersion, isNode bool) {
	digits, hasPrefix := strings.CutPrefix(line, featureFormatPrefix)
	version, err := strconv.ParseUint(strings.TrimSuffix(digits, "\n"), 10, 32)
	if hasPrefix && err == nil && store.FeatureVersion(version) > store.FeatureBase {
		return store.FeatureVersion(version), true
	}
	return store.FeatureBase, line == BaseFormatLine
}
