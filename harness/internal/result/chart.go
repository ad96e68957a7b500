package result

// A ChartType is a kind of headline chart.
type ChartType string

// The types of chart.
const (
	BarChart    ChartType = "bars"    // compares cases
	LineChart   ChartType = "line"    // follows a value along a numeric axis of the matrix
	TimeChart   ChartType = "time"    // follows one run of each case
	ThreadChart ChartType = "threads" // shows when each thread ran
	GridChart   ChartType = "grid"    // shows values that are not quantities
	// TimelineChart shows a cluster's pods, conditions and taints below the memory that its nodes had available.
	TimelineChart ChartType = "timeline"
)

// ChartTypes lists the types of chart.
var ChartTypes = []ChartType{BarChart, LineChart, TimeChart, ThreadChart, TimelineChart, GridChart}

// RowVariable stands for the name of the row in a column's expression, as in pod("$row").qos.
const RowVariable = "$row"

// A Chart says what a lab's headline chart shows.
type Chart struct {
	Type ChartType `json:"type"`
	// Values, Limit and Labels hold headings of the lab's table. In a TimeChart, Values holds sampled metrics.
	Values []string `json:"values,omitempty"`
	Limit  string   `json:"limit,omitempty"`
	Labels []string `json:"labels,omitempty"`
	// Axis is the matrix axis of a LineChart.
	Axis string `json:"axis,omitempty"`
	// Cases names the cases to draw. It is empty for all of them.
	Cases []string `json:"cases,omitempty"`
	// OwnScales gives each panel of a TimeChart its own scale, for containers that have nothing in common.
	OwnScales bool `json:"own_scales,omitempty"`
}
