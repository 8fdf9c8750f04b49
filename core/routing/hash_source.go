package routing

import (
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"github.com/settmq/sett/core/field"
)

// A hashSource is the part of a message that a consistent-hash exchange hashes.
type hashSource struct {
	part   hashPart
	header string
}

type hashPart int

const (
	hashKey hashPart = iota
	hashHeader
	hashCorrelationID
	hashMessageID
	hashTimestamp
)

func parseHashSource(args field.Table) (hashSource, error) {
	header, byHeader := args["hash-header"]
	property, byProperty := args["hash-property"]
	switch {
	case byHeader && byProperty:
		return hashSource{}, errors.New("hash-header and hash-property are mutually exclusive")
	case byHeader:
		name, ok := header.(string)
		if !ok {
			return hashSource{}, errors.New("hash-header must be a string")
		}
		return hashSource{part: hashHeader, header: name}, nil
	case !byProperty:
		return hashSource{part: hashKey}, nil
	}
	switch property {
	case "correlation_id":
		return hashSource{part: hashCorrelationID}, nil
	case "message_id":
		return hashSource{part: hashMessageID}, nil
	case "timestamp":
		return hashSource{part: hashTimestamp}, nil
	}
	return hashSource{}, fmt.Errorf("unsupported hash-property '%.64v'; expected correlation_id, message_id or timestamp", property)
}

// hash gives all messages that lack the part one value, so they go to one destination.
func (s hashSource) hash(q Query) uint64 {
	var number uint64
	var text []byte
	switch {
	case s.part == hashKey:
		text = q.Key
	case q.Properties == nil:
	case s.part == hashCorrelationID:
		text = q.Properties.CorrelationID
	case s.part == hashMessageID:
		text = q.Properties.MessageID
	case s.part == hashTimestamp:
		number = q.Properties.Timestamp
	default:
		if value, ok := q.Properties.Headers.Find(s.header); ok {
			_, number, text = reduce(value)
		}
	}
	return xxhash.Sum64(text) ^ mix(number)
}
