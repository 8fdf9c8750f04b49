package field

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Decimal is Value divided by ten to the power of Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

// String gives d with exactly Scale digits after the point.
func (d Decimal) String() string {
	text := strconv.Itoa(int(d.Value))
	if d.Scale == 0 {
		return text
	}
	digits, negative := strings.CutPrefix(text, "-")
	digits = strings.Repeat("0", max(0, int(d.Scale)+1-len(digits))) + digits
	point := len(digits) - int(d.Scale)
	text = digits[:point] + "." + digits[point:]
	if negative {
		return "-" + text
	}
	return text
}

func parseDecimal(text string) (Decimal, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	value, err := strconv.ParseInt(whole+fraction, 10, 32)
	if err != nil || len(fraction) > math.MaxUint8 || strings.ContainsAny(fraction, "+-") {
		return Decimal{}, fmt.Errorf("%.64q is not a decimal whose digits fit in 32 bits", text)
	}
	return Decimal{Scale: uint8(len(fraction)), Value: int32(value)}, nil
}
