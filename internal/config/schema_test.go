package config

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/jsonc"
)

var update = flag.Bool("update", false, "write the JSON Schema again")

const (
	schemaPath = "../../docs/config.schema.json"
	manualPath = "../../docs/configuration.md"
)

// generateSchema lives in a test so that the binary does not carry the generator.
func generateSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.For[Config](&jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[time.Duration](): {Types: []string{"string", "integer"}, Pattern: `^(0|([0-9.]+(ns|us|ms|s|m|h))+)$`, Minimum: new(0.0), Maximum: new(0.0)},
		reflect.TypeFor[Idempotence]():   {Types: []string{"array", "string"}, Items: &jsonschema.Schema{Type: "string"}, Pattern: "^" + hinted + "$"},
	}})
	must(t, err)
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "holdfast's config file"
	eachProperty(schema, func(key string, property *jsonschema.Schema) {
		for _, choice := range choices[key] {
			property.Enum = append(property.Enum, choice)
		}
		if property.Type == "integer" {
			property.Minimum = new(1.0)
		}
	})
	// Other programs' keys are left alone in these two places.
	schema.AdditionalProperties = nil
	schema.Properties["mcpServers"].AdditionalProperties.AdditionalProperties = nil
	return schema
}

func eachProperty(schema *jsonschema.Schema, visit func(key string, property *jsonschema.Schema)) {
	for key, property := range schema.Properties {
		visit(key, property)
		eachProperty(property, visit)
	}
	if schema.AdditionalProperties != nil {
		eachProperty(schema.AdditionalProperties, visit)
	}
}

func TestSchemaIsCurrent(t *testing.T) {
	data, err := json.Marshal(generateSchema(t), jsontext.WithIndent("  "))
	must(t, err)
	want := string(data) + "\n"
	if *update {
		must(t, os.WriteFile(schemaPath, []byte(want), 0o644))
	}
	if strings.ReplaceAll(contents(t, schemaPath), "\r\n", "\n") != want {
		t.Error("the schema is out of date; run: go test ./internal/config -run SchemaIsCurrent -update")
	}
}

func TestManualNamesEveryKey(t *testing.T) {
	manual := contents(t, manualPath)
	eachProperty(generateSchema(t), func(key string, _ *jsonschema.Schema) {
		if !strings.Contains(manual, "`"+key+"`") {
			t.Errorf("%s does not describe %q", manualPath, key)
		}
	})
}

func TestManualsExamplesLoadAndFitTheSchema(t *testing.T) {
	t.Setenv("CI_TOKEN", "a token")
	schema, err := generateSchema(t).Resolve(nil)
	must(t, err)
	examples := regexp.MustCompile("(?s)```jsonc(.*?)```").FindAllStringSubmatch(contents(t, manualPath), -1)
	if len(examples) == 0 {
		t.Fatal("found no examples")
	}
	for _, example := range examples {
		wantEqual(t, loadText(t, example[1]).Warnings, []string(nil))
		var value any
		must(t, json.Unmarshal(jsonc.ToJSON([]byte(example[1])), &value))
		must(t, schema.Validate(value))
	}
}
