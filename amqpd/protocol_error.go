package amqpd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/settmq/sett/amqpd/wire"
	"github.com/settmq/sett/core/errcode"
)

// A replyCode is an AMQP reply code. It closes either the channel or the whole connection.
type replyCode struct {
	number        uint16
	name          string
	closesChannel bool
}

var (
	noRoute            = replyCode{312, "NO_ROUTE", true}
	connectionForced   = replyCode{320, "CONNECTION_FORCED", false}
	accessRefused      = replyCode{403, "ACCESS_REFUSED", true}
	notFound           = replyCode{404, "NOT_FOUND", true}
	resourceLocked     = replyCode{405, "RESOURCE_LOCKED", true}
	preconditionFailed = replyCode{406, "PRECONDITION_FAILED", true}
	frameError         = replyCode{501, "FRAME_ERROR", false}
	syntaxError        = replyCode{502, "SYNTAX_ERROR", false}
	commandInvalid     = replyCode{503, "COMMAND_INVALID", false}
	channelError       = replyCode{504, "CHANNEL_ERROR", false}
	unexpectedFrame    = replyCode{505, "UNEXPECTED_FRAME", false}
	resourceError      = replyCode{506, "RESOURCE_ERROR", false}
	notAllowed         = replyCode{530, "NOT_ALLOWED", false}
	notImplemented     = replyCode{540, "NOT_IMPLEMENTED", false}
)

// A protocolError is an error that is sent to the client in channel.close or connection.close.
type protocolError struct {
	code   replyCode
	text   string
	method wire.MethodID // that caused it, if any
}

func (f *protocolError) Error() string {
	return f.code.name + " - " + strings.ToValidUTF8(f.text, "\uFFFD")
}

func (code replyCode) errorf(format string, args ...any) *protocolError {
	return &protocolError{code: code, text: fmt.Sprintf(format, args...)}
}

// toProtocolError translates an error of the engine or the codec. It returns nil for an I/O error.
func toProtocolError(err error) *protocolError {
	if f, ok := errors.AsType[*protocolError](err); ok {
		return f
	}
	var code replyCode
	switch engineCode := errcode.Of(err); {
	case engineCode == errcode.Invalid, engineCode == errcode.Conflict, engineCode == errcode.TooLarge:
		code = preconditionFailed
	case engineCode == errcode.NotFound:
		code = notFound
	case engineCode == errcode.Forbidden, engineCode == errcode.ExclusiveConsumer:
		code = accessRefused
	case engineCode == errcode.Locked:
		code = resourceLocked
	case engineCode == errcode.Unavailable:
		code = connectionForced
	case engineCode == errcode.Malformed, errors.Is(err, wire.ErrMalformed), errors.Is(err, wire.ErrFrameTooLarge), errors.Is(err, wire.ErrFrameEnd):
		code = frameError
	case errors.Is(err, wire.ErrUnknownMethod):
		code = notImplemented
	default:
		return nil
	}
	return &protocolError{code: code, text: err.Error()}
}

// withMethodID records in err the method that caused it, for the close's class-id and method-id.
func withMethodID(err error, method wire.MethodID) error {
	f := toProtocolError(err)
	if f == nil {
		return err
	}
	annotated := *f
	if f.code != connectionForced {
		annotated.method = method
	}
	return &annotated
}

// ignoreMissing makes deleting a missing resource succeed, as it does in RabbitMQ.
func ignoreMissing(err error) error {
	if errcode.Of(err) == errcode.NotFound {
		return nil
	}
	return err
}
