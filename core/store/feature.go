package store

// A FeatureVersion numbers the set of operations and record kinds that an engine may write. In a
// cluster every member applies them and may later recover from them, so an engine writes nothing
// that is newer than the version which all members support.
type FeatureVersion uint32

// The feature versions. Each one includes all lower ones.
const (
	// FeatureBase is the first release. A node that reports no version supports this one.
	FeatureBase FeatureVersion = iota + 1
	// FeatureIDCounter adds the records that store the upper bound of allocated ids and the
	// offset of the wall clock, the records of front ends, and the subqueues of a quorum queue's
	// implicit priorities.
	FeatureIDCounter

	// LatestFeatureVersion is the highest version that this build supports.
	LatestFeatureVersion = FeatureIDCounter
)
