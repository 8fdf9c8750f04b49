package core

import (
	"github.com/settmq/sett/core/record"
)

func (p *policy) saveLocked(calls *CallBatch, v *VHost) {
	s := p.Policy
	v.broker.commits.putRecord(calls, record.KindPolicy, p.id, record.Policy{VHost: v.name, Name: s.Name, Pattern: s.Pattern, ApplyTo: s.ApplyTo, Priority: s.Priority, Definition: s.Definition.Encode()})
}

func (x *exchange) saveLocked(calls *CallBatch) {
	if s := x.spec; s.Durable {
		x.vhost.broker.commits.putRecord(calls, record.KindExchange, x.id, record.Exchange{VHost: x.vhost.name, Name: s.Name, Type: s.Type, AutoDelete: s.AutoDelete, Internal: s.Internal, Arguments: s.Arguments.Encode()})
	}
}

func (q *Queue) saveLocked(calls *CallBatch) {
	if !q.isStored() {
		return
	}
	r := record.Queue{
		VHost: q.vhost.name, Name: q.spec.Name, AutoDelete: q.spec.AutoDelete, Arguments: q.spec.Arguments.Encode(),
		DelayIndex: q.delayIndex.id, Consumed: q.redelivery.consumed, DeliveredBelow: map[byte]uint64{},
	}
	for _, sq := range q.subqueues {
		if reached := max(sq.deliveredBelow, sq.cursor); reached > 0 {
			r.DeliveredBelow[sq.id.Priority()] = reached
		}
	}
	q.vhost.broker.commits.putRecord(calls, record.KindQueue, q.id, r)
}

func (b *binding) saveLocked(calls *CallBatch) {
	if v, s := b.source.vhost, b.toSpec(); b.isStored() {
		v.broker.commits.putRecord(calls, record.KindBinding, b.id, record.Binding{VHost: v.name, Source: s.Source, Destination: s.Destination, ToExchange: s.ToExchange, RoutingKey: []byte(s.RoutingKey), Arguments: s.Arguments.Encode()})
	}
}
