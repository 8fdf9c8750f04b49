package amqpd_test

import (
	"errors"
	"log"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/settmq/sett/core"
	"github.com/settmq/sett/core/access"
	"github.com/settmq/sett/internal/testutil"
	"github.com/settmq/sett/storage"
)

const (
	user     = "app"
	password = "s3cret-of-app"
)

// templateDirectory is a data directory whose user has a cheap password hash. Each test runs on a copy.
var templateDirectory string

func TestMain(m *testing.M) {
	var err error
	if templateDirectory, err = os.MkdirTemp("", "amqpd"); err == nil {
		err = fillTemplate()
	}
	if err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		os.RemoveAll(templateDirectory)
		os.Exit(code)
	}))
}

func fillTemplate() error {
	store, err := storage.Open(storage.Config{Dir: templateDirectory})
	if err != nil {
		return err
	}
	broker, err := core.Open(core.Config{Store: store})
	if err != nil {
		return err
	}
	broker.Users().HashRounds = 1
	err = grant(broker, access.Permission{User: user, VHost: "/", Configure: ".*", Write: ".*", Read: ".*"})
	return errors.Join(err, broker.Close(), store.Close())
}

// grant sets a permission, and creates its user if need be.
func grant(broker *core.Broker, permission access.Permission) error {
	return broker.ChangeUsers(func(d *access.Directory) error {
		if _, err := d.PutUser(access.UserChange{Name: permission.User, Password: new(password)}); err != nil {
			return err
		}
		_, err := d.SetPermission(permission)
		return err
	})
}

// receive is testutil.Receive for a channel that must not be closed.
func receive[T any](t testing.TB, channel <-chan T) T {
	t.Helper()
	select {
	case value, open := <-channel:
		require.True(t, open, "the channel was closed while waiting for a %T", value)
		return value
	case <-time.After(testutil.Timeout):
		t.Fatalf("timed out waiting for a %T", *new(T))
		panic("unreachable")
	}
}
