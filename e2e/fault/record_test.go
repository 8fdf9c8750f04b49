package fault

import (
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	recordPrefix = "record-"
	recordWindow = 8 // a record is deleted after this many later ones have been declared

	// recordsPerCompaction is enough records to fill level 0 of the store's LSM tree.
	recordsPerCompaction = 70

	// stepsPerPublisherBatch is how often paused publishers are released, each for about one batch.
	stepsPerPublisherBatch = 20
)

// A recordChurn declares exchanges with large arguments, and deletes most of them later. Records stay out of the
// value log, so this causes memtable flushes and compactions far sooner than messages do.
// Step 2n declares record n, and step 2n+1 deletes record n-recordWindow.
type recordChurn struct{ answeredSteps atomic.Int64 }

func isPermanentRecord(number int64) bool { return number%8 == 0 }

func formatRecordName(number int64) string { return fmt.Sprint(recordPrefix, number) }

// buildRecordPadding has lengths on both sides of the largest transaction.
func buildRecordPadding(number int64) string {
	length := []int{50, 150 << 10, 200 << 10, 200 << 10, 300 << 10}[number%5]
	return hex.EncodeToString(noise()[number%largestBody:][:length])
}

// declareRecords returns a worker that ends after recordCount more records. It paces the publishers meanwhile.
func (c *recordChurn) declareRecords(recordCount int) worker {
	return func(life *brokerRun, _ *rand.Rand) error {
		for step := range 2 * recordCount {
			if step%stepsPerPublisherBatch == 0 {
				life.allowConfirms(1)
			}
			if err := runRecordStep(life.client, c.answeredSteps.Load()); err != nil {
				return err
			}
			c.answeredSteps.Add(1)
		}
		return nil
	}
}

func runRecordStep(c *client, step int64) error {
	number := step / 2
	if step%2 == 0 {
		exchange := object{"type": "fanout", "arguments": object{"padding": buildRecordPadding(number)}}
		return c.call("PUT", "/v1/exchanges/"+formatRecordName(number), exchange, nil)
	}
	number -= recordWindow
	if number < 0 || isPermanentRecord(number) {
		return nil
	}
	return c.deleteIfExists("/v1/exchanges/" + formatRecordName(number))
}

// listExpectedRecords returns the number of each record that exists after stepCount steps, by its name.
func listExpectedRecords(stepCount int64) map[string]int64 {
	records := map[string]int64{}
	for number := int64(0); 2*number < stepCount; number++ {
		if isPermanentRecord(number) || stepCount <= 2*(number+recordWindow)+1 {
			records[formatRecordName(number)] = number
		}
	}
	return records
}

func (c *recordChurn) findViolations(t *testing.T, client *client) (violations []string) {
	return verifyRecords(t, client, c.answeredSteps.Load(), c.answeredSteps.Load())
}

// verifyRecords requires the state after minSteps to maxSteps steps, or after one more whose answer was lost.
func verifyRecords(t *testing.T, c *client, minSteps, maxSteps int64) (violations []string) {
	var exchanges []struct {
		Name      string
		Arguments struct{ Padding string }
	}
	require.NoError(t, c.call("GET", "/v1/exchanges", nil, &exchanges))
	paddings := map[string]string{}
	for _, exchange := range exchanges {
		if strings.HasPrefix(exchange.Name, recordPrefix) {
			paddings[exchange.Name] = exchange.Arguments.Padding
		}
	}
	isIntact := func(padding string, number int64) bool { return padding == buildRecordPadding(number) }
	for stepCount := minSteps; stepCount <= maxSteps+1; stepCount++ {
		if maps.EqualFunc(paddings, listExpectedRecords(stepCount), isIntact) {
			return nil
		}
	}
	return []string{fmt.Sprintf("records are missing, corrupt or back after %d to %d steps: found %v, expected %v",
		minSteps, maxSteps, slices.Sorted(maps.Keys(paddings)), slices.Sorted(maps.Keys(listExpectedRecords(minSteps))))}
}
