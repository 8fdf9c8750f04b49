package httpx

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"
	"time"
)

// MaxDuration is ten years: the upper bound of every duration, including a delay and a TTL.
const MaxDuration = 87600 * time.Hour

// A Duration is written as 500ms, 20s or 1h30m, or as a number of seconds. It is never negative.
type Duration time.Duration

// ParseDuration parses text in the syntax of Duration, up to MaxDuration.
func ParseDuration(text string) (time.Duration, error) {
	withUnit := text
	if strings.Trim(text, "0123456789.") == "" {
		withUnit += "s"
	}
	d, err := time.ParseDuration(withUnit)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration such as 500ms, 20s, 1h30m or a number of seconds", text)
	}
	return d, Duration(d).CheckRange(0, MaxDuration)
}

// CheckRange returns an error unless minimum <= d <= maximum.
func (d Duration) CheckRange(minimum, maximum time.Duration) error {
	if time.Duration(d) < minimum || time.Duration(d) > maximum {
		return fmt.Errorf("%v is not from %v to %v", time.Duration(d), minimum, maximum)
	}
	return nil
}

// UnmarshalJSONFrom accepts a string, a number of seconds or null.
func (d *Duration) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	token, err := dec.ReadToken()
	if err != nil || token.Kind() == jsontext.KindNull {
		return err
	}
	parsed, err := ParseDuration(token.String())
	*d = Duration(parsed)
	return err
}
