package config

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-mcp/holdfast/internal/document"
)

// company says whose keys an object may hold.
type company bool

const (
	oursOnly company = false
	// amongOthers lets other programs' keys be, unless they look like slips for ours.
	amongOthers company = true
)

// decodeObject fills the tagged fields of the structs that targets point to.
// Where two have a field for one key, the later gets it.
func decodeObject(n *document.Node, keys company, targets ...any) error {
	members, err := n.Members()
	if err != nil {
		return err
	}
	fields := fieldsByKey(targets)
	for _, member := range members {
		if field, ok := fields[member.Key]; ok {
			err = decode(member, field)
		} else if meant := nearest(member.Key, fields); meant != "" {
			err = member.Errorf("unknown key %q; did you mean %q?", member.Key, meant)
		} else if keys == oursOnly {
			err = member.Errorf("unknown key %q in %s", member.Key, n.Name())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func fieldsByKey(targets []any) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for _, target := range targets {
		for field, value := range reflect.ValueOf(target).Elem().Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
				fields[key] = value
			}
		}
	}
	return fields
}

// decode stores n in v. A null is as good as absent.
func decode(n *document.Node, v reflect.Value) error {
	if n.Is(document.Null) {
		return nil
	}
	switch target := v.Addr().Interface().(type) {
	case **document.Node:
		*target = n
		return nil
	case *time.Duration:
		return decodeDuration(n, target)
	case *Idempotence:
		return decodeIdempotence(n, target)
	case *string:
		return decodeString(n, target)
	case *bool:
		*target = n.Text == "true"
		return n.Want(document.Bool)
	case *int, *int64:
		return decodeCount(n, v)
	}
	return decodeComposite(n, v)
}

func decodeComposite(n *document.Node, v reflect.Value) error {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decode(n, v.Elem())
	case reflect.Slice:
		return decodeList(n, v)
	case reflect.Map:
		return decodeMap(n, v)
	default:
		return decodeObject(n, oursOnly, v.Addr().Interface())
	}
}

func decodeList(n *document.Node, v reflect.Value) error {
	if err := n.Want(document.Array); err != nil {
		return err
	}
	items := n.Children()
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := decode(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func decodeMap(n *document.Node, v reflect.Value) error {
	members, err := n.Members()
	if err != nil {
		return err
	}
	v.Set(reflect.MakeMap(v.Type()))
	for _, member := range members {
		value := reflect.New(v.Type().Elem()).Elem()
		if err := decode(member, value); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(member.Key), value)
	}
	return nil
}

func decodeString(n *document.Node, s *string) error {
	*s = n.Text
	if allowed := choices[n.Key]; allowed != nil && !slices.Contains(allowed, n.Text) {
		return n.Errorf("%s must be one of %s", n.Name(), strings.Join(allowed, ", "))
	}
	return n.Want(document.String)
}

func decodeCount(n *document.Node, v reflect.Value) error {
	if err := n.Want(document.Number); err != nil {
		return err
	}
	number, err := strconv.ParseFloat(n.Text, 64)
	count := int64(number)
	if err != nil || count < 1 || float64(count) != number || v.OverflowInt(count) {
		return n.Errorf("%s must be a whole number, 1 or more; leave it out for the default", n.Name())
	}
	v.SetInt(count)
	return nil
}

func decodeDuration(n *document.Node, d *time.Duration) error {
	parsed, err := time.ParseDuration(n.Text)
	if err != nil || parsed < 0 {
		return n.Errorf(`%s must be a duration with its unit, such as "30s", "15m" or "24h"`, n.Name())
	}
	if *d = parsed; parsed == 0 {
		*d = -1
	}
	return nil
}

func decodeIdempotence(n *document.Node, i *Idempotence) error {
	if n.Is(document.Array) {
		return decode(n, reflect.ValueOf(&i.Tools).Elem())
	}
	if i.Hinted = n.Text == hinted; !i.Hinted {
		return n.Errorf(`%s must be a list of tools, such as ["read_*"], or %q`, n.Name(), hinted)
	}
	return nil
}
