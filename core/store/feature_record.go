package store

import (
	"encoding/json"
	"fmt"
	"slices"
)

// kindFeatureVersion is the kind of the one record that stores the feature version in use. It is
// outside the sequence of the other kinds, because it is read before any of them.
const kindFeatureVersion = 0xFF

type featureVersionRecord struct {
	Version FeatureVersion `json:"version"`
}

// PutFeatureVersion returns the operation that stores version as the feature version in use.
// FeatureBase has no such record.
func PutFeatureVersion(version FeatureVersion) Op {
	value, _ := json.Marshal(featureVersionRecord{version}) // an integer always encodes
	return PutRecord{RecordKey{Kind: kindFeatureVersion}, value}
}

// TakeFeatureVersion removes the feature version record from the recovered state and returns its value.
// It returns an error if that is above supported, because the other records could then be misread.
func (i *RecoveredState) TakeFeatureVersion(supported FeatureVersion) (FeatureVersion, error) {
	index := slices.IndexFunc(i.Records, func(r PutRecord) bool { return r.Key.Kind == kindFeatureVersion })
	if index < 0 {
		return FeatureBase, nil
	}
	var record featureVersionRecord
	if err := json.Unmarshal(i.Records[index].Value, &record); err != nil {
		return 0, fmt.Errorf("cannot decode the feature version record: %w", err)
	}
	i.Records = slices.Delete(i.Records, index, index+1)
	return record.Version, CheckFeatureVersion(record.Version, supported)
}

// CheckFeatureVersion returns an error if required is above supported.
func CheckFeatureVersion(required, supported FeatureVersion) error {
	if required > supported {
		return fmt.Errorf("feature version %d is in use, and this node's binary supports only up to %d: upgrade it", required, supported)
	}
	return nil
}
