package migrate

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/settmq/sett/core/access"
)

// alwaysAcceptedSize is a body size that is assumed to be within any --max-message-size.
const alwaysAcceptedSize = 1024

// A targetPublisher publishes to exactly one queue in Sett, and acks each delivery at the source once it is
// confirmed.
type targetPublisher struct {
	*vhostMigration
	channel        *amqp.Channel
	target         *queue
	result         *Result
	returns        chan amqp.Return
	getCloseReason func() *amqp.Error // blocks while the channel is open

	tempExchanges map[tempExchangeKey]string
	maxBodySize   int // of the bodies that have been published

	sent        []amqp.Delivery
	confirms    []*amqp.DeferredConfirmation
	unconfirmed []amqp.Delivery // of the current batch
}

type tempExchangeKey struct {
	exchange     string // the message's original exchange
	isDeadLetter bool
}

func (v *vhostMigration) openTargetPublisher(target *queue, result *Result) (p *targetPublisher, err error) {
	p = &targetPublisher{vhostMigration: v, target: target, result: result, tempExchanges: map[tempExchangeKey]string{}, maxBodySize: alwaysAcceptedSize}
	if p.channel, err = v.targetConn.Channel(); err != nil {
		return nil, fmt.Errorf("in Sett: %w", err)
	}
	p.returns = p.channel.NotifyReturn(make(chan amqp.Return, maxBatchMessages))
	closed := p.channel.NotifyClose(make(chan *amqp.Error, 1))
	p.getCloseReason = sync.OnceValue(func() *amqp.Error { return <-closed })
	return p, p.channel.Confirm(false)
}

// ensureTempExchange returns a fanout exchange that is bound only to the target queue. A message published
// through it keeps its original exchange and routing key, is not copied by its CC header, and is not
// deduplicated.
func (p *targetPublisher) ensureTempExchange(key tempExchangeKey) (string, error) {
	if name, known := p.tempExchanges[key]; known {
		return name, nil
	}
	if err := p.settleSent(); err != nil { // a failed declaration closes the channel, which loses the pending confirms
		return "", err
	}
	// The name is deterministic, so that this run deletes an exchange that a killed run left.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q%t", p.target.Name, key.exchange, key.isDeadLetter))
	name := fmt.Sprintf("%s%x", temporaryPrefix, sum[:8])
	p.tempExchanges[key] = name
	arguments := amqp.Table{"x-published-as": key.exchange, "x-keep-death-history": key.isDeadLetter}
	err := cmp.Or(
		p.channel.ExchangeDeclare(name, amqp.ExchangeFanout, false, true, false, false, arguments),
		p.channel.QueueBind(p.target.Name, "", name, false, nil))
	if err != nil {
		return "", fmt.Errorf("in Sett: %w", err)
	}
	return name, nil
}

func (p *targetPublisher) close() {
	_ = p.channel.Close() // a channel error may have closed it already
	if ch, err := p.targetConn.Channel(); err == nil {
		for _, name := range p.tempExchanges {
			_ = ch.ExchangeDelete(name, false, false) // a leftover exchange is transient and unused
		}
		_ = ch.Close()
	}
}

// forwardBatch publishes the prefix of batch that fits in free, acks the confirmed deliveries at the source, and
// returns the rest.
func (p *targetPublisher) forwardBatch(batch []amqp.Delivery, free capacity) (unconfirmed []amqp.Delivery, err error) {
	p.unconfirmed = nil
	for len(batch) > 0 && err == nil {
		free = capacity{free.messages - 1, free.bytes - int64(len(batch[0].Body))}
		if free.messages < 0 || free.bytes < 0 {
			err = errFull
		} else if err = p.publish(batch[0]); err == nil {
			batch = batch[1:]
		}
	}
	err = cmp.Or(p.settleSent(), err)
	return append(p.unconfirmed, batch...), err
}

func (v *vhostMigration) checkUserID(id string) error {
	user := v.Target.user.Username()
	if id == "" || id == user || slices.Contains(v.targetUser.Tags, access.Impersonator) {
		return nil
	}
	return fmt.Errorf("a message has user_id '%s', which only an impersonator can keep; run: sett user tags %s %s",
		id, user, strings.Join(append(slices.Clone(v.targetUser.Tags), access.Impersonator), " "))
}

// probeSize returns an error if Sett rejects a body of size bytes. The probe message is unroutable.
func (v *vhostMigration) probeSize(size int64) error {
	p, err := v.openTargetPublisher(nil, nil)
	if err != nil {
		return err
	}
	defer p.close()
	confirm, err := p.channel.PublishWithDeferredConfirm("", temporaryPrefix+"probe", false, false, amqp.Publishing{Body: make([]byte, size)})
	if err != nil || !confirm.Wait() {
		return p.resolveError(cmp.Or(err, errNacked))
	}
	return nil
}

func (p *targetPublisher) publish(d amqp.Delivery) (err error) {
	if err := p.checkUserID(d.UserId); err != nil {
		return err
	}
	if len(d.Body) > p.maxBodySize { // Sett rejects an oversized body by closing the channel, which loses the pending confirms
		if err := p.settleSent(); err != nil {
			return err
		}
		p.maxBodySize = len(d.Body)
	}
	var exchange string
	key := tempExchangeKey{d.Exchange, p.isDeadLetter(d)}
	hasRoutingHeader := d.Headers["CC"] != nil || d.Headers["BCC"] != nil || d.Headers["x-deduplication-header"] != nil
	if key != (tempExchangeKey{}) || d.RoutingKey != p.target.Name || hasRoutingHeader {
		if exchange, err = p.ensureTempExchange(key); err != nil {
			return err
		}
	}
	confirm, err := p.channel.PublishWithDeferredConfirm(exchange, d.RoutingKey, true, false, toPublishing(d))
	if err != nil {
		return p.resolveError(fmt.Errorf("in Sett: %w", err))
	}
	p.sent = append(p.sent, d)
	p.confirms = append(p.confirms, confirm)
	return nil
}

func toPublishing(d amqp.Delivery) amqp.Publishing {
	return amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration,
		MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
}

var errNacked = errors.New("a message was nacked in Sett, where its queue is full or cannot be written")

// settleSent waits for the confirms of all sent deliveries. It acks the confirmed ones at the source, and
// appends the others to unconfirmed.
func (p *targetPublisher) settleSent() (err error) {
	sent, confirms := p.sent, p.confirms
	p.sent, p.confirms = nil, nil
	for _, confirm := range confirms {
		confirm.Wait()
	}
	if len(p.returns) > 0 { // basic.return precedes the message's confirm
		p.unconfirmed = append(p.unconfirmed, sent...)
		return errors.New("it was deleted in Sett")
	}
	prefixLength := slices.IndexFunc(confirms, func(c *amqp.DeferredConfirmation) bool { return !c.Acked() })
	if prefixLength < 0 {
		return p.ackAtSource(sent)
	}
	ackErr := p.ackAtSource(sent[:prefixLength])
	err = p.resolveError(errNacked)
	reorderedCount := 0
	for i := prefixLength; i < len(sent); i++ {
		if confirms[i].Acked() {
			ackErr = cmp.Or(ackErr, p.ackAtSource(sent[i:i+1]))
			reorderedCount++
		} else {
			p.unconfirmed = append(p.unconfirmed, sent[i])
		}
	}
	if reorderedCount > 0 {
		err = fmt.Errorf("%w; later messages are now ahead of it: %d", err, reorderedCount)
	}
	return cmp.Or(ackErr, err)
}

// ackAtSource acks deliveries. More than one are acked with multiple=true, so no earlier delivery may be
// unacknowledged.
func (p *targetPublisher) ackAtSource(deliveries []amqp.Delivery) error {
	if len(deliveries) == 0 {
		return nil
	}
	p.result.Moved += int64(len(deliveries))
	p.progress.Add(len(deliveries))
	for _, d := range deliveries {
		if d.DeliveryMode != amqp.Persistent && !p.target.isQuorum() {
			p.result.transientCount++
		}
	}
	if err := deliveries[len(deliveries)-1].Ack(len(deliveries) > 1); err != nil {
		return fmt.Errorf("at the source: %w", err)
	}
	return nil
}

// resolveError returns the reason for an abort or a closed channel, and otherwise fallback.
func (p *targetPublisher) resolveError(fallback error) error {
	switch {
	case p.abortCtx.Err() != nil:
		return errAborted
	case !p.channel.IsClosed():
		return fallback
	}
	switch reason := p.getCloseReason(); {
	case reason == nil:
		return errors.New("the channel to Sett has closed")
	case !reason.Server:
		return fmt.Errorf("the connection to Sett was lost: %s", reason.Reason)
	case strings.Contains(reason.Reason, "larger than configured max size"): // AMQP has only the generic code 406 for this
		return fmt.Errorf("in Sett: %s; raise its --max-message-size", reason.Reason)
	default:
		return fmt.Errorf("in Sett: %s", reason.Reason)
	}
}
