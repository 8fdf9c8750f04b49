package monitor

import (
	"github.com/settmq/sett/api/history"
	"github.com/settmq/sett/core"
)

// Churn counts the connections, channels and queues opened and closed since the broker started.
type Churn struct {
	ConnectionsOpened        int64           `json:"connection_created" example:"14"`
	ConnectionsOpenedDetails history.Details `json:"connection_created_details"`
	ConnectionsClosed        int64           `json:"connection_closed" example:"11"`
	ConnectionsClosedDetails history.Details `json:"connection_closed_details"`
	QueuesDeclared           int64           `json:"queue_declared" example:"20"`
	QueuesDeclaredDetails    history.Details `json:"queue_declared_details"`
	QueuesCreated            int64           `json:"queue_created" example:"3"`
	QueuesCreatedDetails     history.Details `json:"queue_created_details"`
	QueuesDeleted            int64           `json:"queue_deleted" example:"1"`
	QueuesDeletedDetails     history.Details `json:"queue_deleted_details"`
	ChannelsOpened           int64           `json:"channel_created" example:"16"`
	ChannelsOpenedDetails    history.Details `json:"channel_created_details"`
	ChannelsClosed           int64           `json:"channel_closed" example:"12"`
	ChannelsClosedDetails    history.Details `json:"channel_closed_details"`
} // @name Churn

func newChurnSample(c core.Churn) (seriesKey, history.Values) {
	return seriesKey{kind: "churn"}, history.Values{
		c.ConnectionsOpened, c.ConnectionsClosed, c.QueuesDeclared, c.QueuesCreated, c.QueuesDeleted, c.ChannelsOpened, c.ChannelsClosed,
	}
}

func (v View) churn() (c Churn) {
	r := v.read(newChurnSample(v.Broker.Churn()))
	c.ConnectionsOpened, c.ConnectionsOpenedDetails = r.Counter(0)
	c.ConnectionsClosed, c.ConnectionsClosedDetails = r.Counter(1)
	c.QueuesDeclared, c.QueuesDeclaredDetails = r.Counter(2)
	c.QueuesCreated, c.QueuesCreatedDetails = r.Counter(3)
	c.QueuesDeleted, c.QueuesDeletedDetails = r.Counter(4)
	c.ChannelsOpened, c.ChannelsOpenedDetails = r.Counter(5)
	c.ChannelsClosed, c.ChannelsClosedDetails = r.Counter(6)
	return c
}
