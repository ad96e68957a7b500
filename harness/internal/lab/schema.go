package lab

import (
	"encoding/json"
	"reflect"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/cgrouplab/cgrouplab/harness/internal/cgroup"
	"github.com/cgrouplab/cgrouplab/harness/internal/limits"
	"github.com/cgrouplab/cgrouplab/harness/internal/yamltree"
)

// Schema returns the JSON Schema of a lab file, for editors. It knows the keys
// and their shapes; whether a lab makes sense is for Parse to say.
func Schema() ([]byte, error) {
	types := func(names ...string) *jsonschema.Schema { return &jsonschema.Schema{Types: append(names, "null")} }
	either := func(choices ...*jsonschema.Schema) *jsonschema.Schema { return &jsonschema.Schema{AnyOf: choices} }
	listOf := func(item *jsonschema.Schema) *jsonschema.Schema {
		return &jsonschema.Schema{Type: "array", Items: item}
	}
	scalar := func() *jsonschema.Schema { return types("string", "number", "boolean") }

	// The types with a decode or UnmarshalText method have shapes of their own.
	shapes := map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[string]():         scalar(),
		reflect.TypeFor[cgroup.Version](): scalar(),
		reflect.TypeFor[int64]():          types("integer"),
		reflect.TypeFor[bool]():           types("boolean"),
		reflect.TypeFor[limits.Size]():    types("string", "integer"),
		reflect.TypeFor[limits.CPUs]():    types("string", "number"),
		reflect.TypeFor[GoVersion]():      types("string", "number"),
		reflect.TypeFor[KernelVersions](): types("string", "number"),
		reflect.TypeFor[Duration]():       types("string"),
		reflect.TypeFor[limits.Seconds](): types("string", "integer"),
		reflect.TypeFor[Quantity]():       types("string", "integer"),
		reflect.TypeFor[Document]():       types("object", "string"),
		reflect.TypeFor[Pattern]():        types("string"),
		reflect.TypeFor[expressions]():    either(types("string"), listOf(types("string"))),
		reflect.TypeFor[expression]():     types("string"),
		reflect.TypeFor[yamltree.List]():  either(scalar(), listOf(scalar())),
		reflect.TypeFor[Healthcheck]():    either(types("boolean"), listOf(scalar())),
		reflect.TypeFor[matrix](): {
			Type: "object", AdditionalProperties: &jsonschema.Schema{Type: "array", MinItems: new(1)},
		},
	}
	var err error
	infer := func(t reflect.Type) *jsonschema.Schema {
		schema, inferErr := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: shapes})
		if inferErr != nil {
			err, schema = inferErr, &jsonschema.Schema{}
		}
		return schema
	}
	limitsSchema := infer(reflect.TypeFor[limits.Limits]())
	for _, limit := range limits.Table {
		limitsSchema.Properties[limit.Name].Description = strings.ReplaceAll(limit.Usage, "`", "")
	}
	shapes[reflect.TypeFor[limits.Limits]()] = limitsSchema
	for _, short := range []reflect.Type{reflect.TypeFor[expectationSpec](), reflect.TypeFor[columnSpec]()} {
		shapes[short] = either(&jsonschema.Schema{Type: "string"}, infer(short))
	}
	shapes[reflect.TypeFor[expectations]()] = either(&jsonschema.Schema{Type: "string", Pattern: "^none$"},
		listOf(infer(reflect.TypeFor[expectationSpec]())))

	spec := infer(reflect.TypeFor[caseSpec]())
	shapes[reflect.TypeFor[caseSpec]()] = &jsonschema.Schema{Ref: "#/$defs/case", Type: "object"}
	schema := infer(reflect.TypeFor[labSpec]())
	schema.Schema, schema.Title = "https://json-schema.org/draft/2020-12/schema", "cgrouplab lab file"
	schema.Defs = map[string]*jsonschema.Schema{"case": spec}
	if err != nil {
		return nil, err
	}
	data, err := json.MarshalIndent(schema, "", "  ")
	return append(data, '\n'), err
}
