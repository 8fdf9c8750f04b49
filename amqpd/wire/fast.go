package wire

import (
	"encoding/binary"
	"fmt"
)

// The methods that every message needs have forms that allocate nothing.

const ackSize = 13 // method, delivery tag and one bit

// ParsePublish reads a basic.publish. The exchange and the key alias payload.
func ParsePublish(payload []byte) (exchange, key []byte, mandatory, immediate bool, err error) {
	const exchangeAt = 7 // after the method, a reserved short and the name's length
	if len(payload) > exchangeAt && PeekMethodID(payload) == BasicPublishID {
		keyAt := exchangeAt + int(payload[exchangeAt-1]) + 1
		if last := len(payload) - 1; keyAt <= last && keyAt+int(payload[keyAt-1]) == last {
			bits := payload[last]
			return payload[exchangeAt : keyAt-1 : keyAt-1], payload[keyAt:last:last], bits&1 != 0, bits&2 != 0, nil
		}
	}
	return nil, nil, false, false, diagnose(payload, BasicPublishID)
}

// ParseAck reads a basic.ack.
func ParseAck(payload []byte) (tag uint64, multiple bool, err error) {
	if len(payload) != ackSize || PeekMethodID(payload) != BasicAckID {
		return 0, false, diagnose(payload, BasicAckID)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[12]&1 != 0, nil
}

// diagnose has the full decoder say what is wrong with a payload that a fast parser refused.
func diagnose(payload []byte, expected MethodID) error {
	if got := PeekMethodID(payload); got != expected {
		return fmt.Errorf("%w %v: found %v instead", ErrMalformed, expected, got)
	}
	_, err := DecodeMethod(payload)
	return err
}

// AppendDeliver appends a basic.deliver frame. The address is the exchange and the routing key,
// already in the form of two short strings.
func AppendDeliver(dst []byte, channel uint16, consumerTag string, deliveryTag uint64, redelivered bool, address []byte) []byte {
	if len(consumerTag) > maxShortString {
		consumerTag = truncateShortString(consumerTag)
	}
	dst, frame := extend(dst, FrameOverhead+5+len(consumerTag)+9+len(address))
	writeFrameEnvelope(frame, FrameMethod, channel)
	rest := frame[frameStartSize:]
	binary.BigEndian.PutUint32(rest, uint32(BasicDeliverID))
	rest[4] = byte(len(consumerTag))
	copy(rest[5:], consumerTag)
	rest = rest[5+len(consumerTag):]
	binary.BigEndian.PutUint64(rest, deliveryTag)
	rest[8] = bit(redelivered)
	copy(rest[9:], address)
	return dst
}

// AppendAck appends a basic.ack frame.
func AppendAck(dst []byte, channel uint16, tag uint64, multiple bool) []byte {
	dst, frame := extend(dst, FrameOverhead+ackSize)
	writeFrameEnvelope(frame, FrameMethod, channel)
	payload := frame[frameStartSize:][:ackSize]
	binary.BigEndian.PutUint32(payload, uint32(BasicAckID))
	binary.BigEndian.PutUint64(payload[4:], tag)
	payload[12] = bit(multiple)
	return dst
}
