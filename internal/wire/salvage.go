package wire

import "regexp"

// Most peers write the id first. The TypeScript SDK writes it last.
var trailingID = regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?}\s*$`)

// SalvageID finds the id of a message that cannot be parsed, or of the two ends
// of one that was too large, and says whether it looks like a response. The id is nil if there is none.
func SalvageID(data []byte) (id Raw, response bool) {
	s := newScanner(data, tolerant)
	defer s.release()
	if s.decoder.PeekKind() != '{' {
		return nil, false
	}
	_ = s.each(func(name string) error { // as far as the text is valid
		response = response || name == "result" || name == "error"
		value, err := s.value()
		if name == "id" && IsID(value) {
			id = value
		}
		return err
	})
	if match := trailingID.FindSubmatch(data[max(0, len(data)-endBytes):]); id == nil && match != nil {
		id = match[1]
	}
	return id.Clone(), response
}

// CutValue splits data after the JSON value that it begins with. The value is nil if there is none.
func CutValue(data []byte) (value Raw, rest []byte) {
	s := newScanner(data, tolerant)
	defer s.release()
	value, _ = s.value()
	return value, data[s.decoder.InputOffset():]
}
