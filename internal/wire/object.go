package wire

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
)

// Raw is one encoded JSON value.
type Raw = jsontext.Value

// Member is one name and value of an Object.
type Member struct {
	Name  string
	Value Raw
}

// Object is a JSON object whose members keep their order and their bytes.
// Its methods never change it, so it can be shared. Where a name stands twice
// the last one counts, as it does for JavaScript and Python.
type Object []Member

// Get returns a member's value, or nil.
func (o Object) Get(name string) Raw {
	for _, v := range slices.Backward(o) {
		if v.Name == name {
			return v.Value
		}
	}
	return nil
}

// Text returns a member that is a string, or "".
func (o Object) Text(name string) string { return Unquote(o.Get(name)) }

// Object returns a member that is an object, or nil.
func (o Object) Object(name string) Object {
	value := o.Get(name)
	if value.Kind() != '{' {
		return nil
	}
	inner, _ := ParseObject(value)
	return inner
}

// With returns a copy in which name has that value.
func (o Object) With(name string, value Raw) Object {
	changed := append(make(Object, 0, len(o)+1), o...)
	for i := len(o) - 1; i >= 0; i-- {
		if o[i].Name == name {
			changed[i].Value = value
			return changed
		}
	}
	return append(changed, Member{name, value})
}

// WithDefault is With, unless name has a value already.
func (o Object) WithDefault(name string, value Raw) Object {
	if o.Get(name) != nil {
		return o
	}
	return o.With(name, value)
}

// Without returns the object less the named members.
func (o Object) Without(names ...string) Object {
	named := func(m Member) bool { return slices.Contains(names, m.Name) }
	if !slices.ContainsFunc(o, named) {
		return o
	}
	return slices.DeleteFunc(slices.Clone(o), named)
}

// Clone returns a copy that shares no bytes with the message it came from.
func (o Object) Clone() Object {
	clone := slices.Clone(o)
	for i := range clone {
		clone[i].Value = clone[i].Value.Clone()
	}
	return clone
}

// Raw encodes the object.
func (o Object) Raw() Raw { return o.Append(make([]byte, 0, o.size())) }

// Append appends the encoded object to dst.
func (o Object) Append(dst []byte) []byte { return append(o.appendMembers(append(dst, '{')), '}') }

func (o Object) appendMembers(dst []byte) []byte {
	for i, m := range o {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(appendQuoted(dst, m.Name), ':')
		dst = appendValue(dst, m.Value)
	}
	return dst
}

// size is the encoded size, if no name needs escaping.
func (o Object) size() int {
	n := len("{}")
	for _, m := range o {
		n += len(m.Name) + len(m.Value) + len(`"":,`)
	}
	return n
}

// MarshalJSON lets an Object be a field of a stored or printed struct.
func (o Object) MarshalJSON() ([]byte, error) { return o.Raw(), nil }

// UnmarshalJSON is the reverse of MarshalJSON.
func (o *Object) UnmarshalJSON(data []byte) (err error) {
	if Raw(data).Kind() == 'n' {
		*o = nil
		return nil
	}
	*o, err = ParseObject(slices.Clone(data))
	return err
}

// tolerant accepts what real servers write: half a surrogate pair, or a name twice.
var tolerant = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var faithful = json.JoinOptions(tolerant, jsontext.PreserveRawStrings(true), json.Deterministic(true))

// Marshal encodes a value of holdfast's own making, and panics if it has no JSON form.
func Marshal(v any) Raw {
	data, err := json.Marshal(v, faithful)
	if err != nil {
		panic(err)
	}
	return data
}

// Unmarshal decodes a value as tolerantly as ParseFromServer reads it.
func Unmarshal(data Raw, v any) error { return json.Unmarshal(data, v, tolerant) }

// Quote encodes a string.
func Quote(s string) Raw { return appendQuoted(make([]byte, 0, len(s)+2), s) }

// Unquote decodes a string. Any other value gives "".
func Unquote(value Raw) string {
	if value.Kind() != '"' {
		return ""
	}
	var short [64]byte
	text, _ := jsontext.AppendUnquote(short[:0], value) // it fails only on what it has replaced by U+FFFD
	return string(text)
}

func appendQuoted(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // likewise
	return dst
}
