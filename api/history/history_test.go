package history

import (
	"reflect"
	"testing"
	"time"
)

func second(n int) time.Time { return time.Unix(1_000_000+int64(n), 0) }

func record(h *History[string], at int, collect map[string]int64) {
	h.Record(second(at), func(add func(string, Values)) {
		for key, value := range collect {
			add(key, Values{value})
		}
	})
}

func TestRateCoversLastTwoRounds(t *testing.T) {
	h := New[string](time.Minute)
	for at := 0; at <= 20; at += 5 {
		record(h, at, map[string]int64{"a": int64(at) * 10, "b": 7})
	}
	for _, c := range []struct {
		keys           []string
		live           int64
		gauge, counter float64
	}{
		{[]string{"a"}, 220, 10, 10},
		{[]string{"b"}, 7, 0, 0},
		{[]string{"a", "b"}, 227, 10, 10},
		{[]string{"new"}, 14, 2, 2},
		{[]string{"a"}, 80, -10, 0}, // a gauge has fallen, or a counter's owner was made anew
	} {
		r := h.Read(Query{Now: second(22)}, Values{c.live}, c.keys...)
		value, gauge := r.Gauge(0)
		if _, counter := r.Counter(0); value != c.live || gauge.Rate != c.gauge || counter.Rate != c.counter || gauge.Samples != nil {
			t.Errorf("%+v: got %d, %+v and %+v", c, value, gauge, counter)
		}
	}
}

func TestSamplesRespectRange(t *testing.T) {
	h := New[string](time.Minute)
	for at := 0; at <= 100; at += 5 {
		record(h, at, map[string]int64{"a": int64(at)})
	}
	r := h.Read(Query{Now: second(101), Gauges: Range{25 * time.Second, 10 * time.Second}, Counters: Range{Age: time.Hour}}, Values{101}, "a")
	_, actual := r.Gauge(0)
	expected := []Sample{{100, second(100).UnixMilli()}, {90, second(90).UnixMilli()}, {80, second(80).UnixMilli()}}
	if !reflect.DeepEqual(actual.Samples, expected) || *actual.Average != 90 || *actual.AverageRate != 1 {
		t.Errorf("got %+v", actual)
	}
	if _, all := r.Counter(0); len(all.Samples) != 13 || all.Samples[12].Value != 40 {
		t.Errorf("an hour of a minute's history is %+v", all.Samples)
	}
}

func TestHistoryStoresOnlyRecentChanges(t *testing.T) {
	h := New[string](time.Minute)
	record(h, 0, map[string]int64{"gone": 1})
	for at := 5; at <= 1000; at += 5 {
		record(h, at, map[string]int64{"busy": int64(at), "idle": int64(min(at, 500)), "unused": 0})
	}
	if busy, idle := len(h.series["busy"].points), len(h.series["idle"].points); len(h.series) != 2 || busy > 14 || idle != 1 {
		t.Errorf("%d series, with %d and %d points", len(h.series), busy, idle)
	}
}

func TestRecordDropsFuturePointsAfterClockStepsBack(t *testing.T) {
	h := New[string](time.Minute)
	for i, at := range []int{50, 55, 60, 10, 15} {
		record(h, at, map[string]int64{"a": int64(i) * 5})
	}
	r := h.Read(Query{Now: second(20), Gauges: Range{Age: time.Minute}}, Values{25}, "a")
	if _, actual := r.Gauge(0); actual.Rate != 1 || len(actual.Samples) != 2 {
		t.Errorf("got %+v", actual)
	}
}
