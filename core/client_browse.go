package core

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/settmq/sett/core/errcode"
	"github.com/settmq/sett/core/message"
	"github.com/settmq/sett/core/store"
)

// A BrowsedMessage is a ready message that was read without being delivered.
type BrowsedMessage struct {
	Message     message.Message
	Enqueued    time.Time
	Redelivered bool
	Attempt     int // the number of its next delivery, from 1
}

const cursorFormat = "%d-%d" // the rank of a subqueue, and a sequence number in it

// Browse returns up to limit ready messages in delivery order, and changes nothing. It starts at cursor, which an
// earlier call returned as next, or at the head if cursor is empty. next is empty at the end of the queue.
func (c *Client) Browse(queue, cursor string, limit int) (page []BrowsedMessage, next string, err error) {
	q, err := c.openQueue(queue)
	if err != nil {
		return nil, "", err
	}
	startRank, from := byte(math.MaxUint8), uint64(0)
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, cursorFormat, &startRank, &from); err != nil || cursor != fmt.Sprintf(cursorFormat, startRank, from) {
			return nil, "", errcode.Errorf(errcode.Invalid, "%q is not a cursor that browsing has returned", cursor)
		}
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	size := 0
	for _, sq := range q.subqueues {
		if sq.rank > startRank {
			continue
		}
		if sq.rank < startRank {
			from = 0
		}
		err := sq.forEachReadyLocked(from, func(e *store.Entry, ref entryRef) error {
			if len(page) == limit || size >= MaxBatchBytes {
				next = fmt.Sprintf(cursorFormat, sq.rank, ref.seq)
				return errPageFull
			}
			m, err := sq.loadMessageLocked(e)
			if err == nil {
				page = append(page, BrowsedMessage{m, c.broker.toWallTime(ref.at), ref.redelivered, int(ref.requeueCount) + 1})
				size += len(m)
			}
			return ignoreCorruption(err)
		})
		if next != "" {
			break
		} else if err != nil {
			return nil, "", q.wrapReadError(err)
		}
	}
	return page, next, nil
}

var errPageFull = errors.New("the page is full")
