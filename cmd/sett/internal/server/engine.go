package server

import (
	"errors"
	"fmt"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/storage"
)

// A LocalEngine is a broker on a single node's data directory, without front ends.
type LocalEngine struct {
	Broker *core.Broker
	store  *monitoredStore
}

// OpenLocalEngine opens the store in storeConfig.Dir and recovers a broker from it.
func OpenLocalEngine(storeConfig storage.Config, engineConfig core.Config) (*LocalEngine, error) {
	store, err := openMonitoredStore(storeConfig)
	if err != nil {
		return nil, err
	}
	engineConfig.Store = store
	broker, err := core.Open(engineConfig)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start on %s: %w", storeConfig.Dir, err), store.Close())
	}
	return &LocalEngine{Broker: broker, store: store}, nil
}

// Close closes the broker and then its store.
func (e *LocalEngine) Close() error {
	return errors.Join(e.Broker.Close(), e.store.Close())
}
