package lab

import "slices"

// A Remark is something that is said of a line in a valid lab.
type Remark struct {
	Line int    `json:"line"`
	Text string `json:"text"`
}

// Cautions returns the cautions of all the lab's cases, each once.
func (lab *Lab) Cautions() []Remark { return lab.remarks(func(c *Case) []Remark { return c.Cautions }) }

// Mistakes returns the mistakes of all the lab's cases, each once.
func (lab *Lab) Mistakes() []Remark { return lab.remarks(func(c *Case) []Remark { return c.mistakes }) }

func (lab *Lab) remarks(of func(*Case) []Remark) []Remark {
	var all []Remark
	for _, c := range lab.Cases {
		for _, remark := range of(c) {
			if !slices.Contains(all, remark) {
				all = append(all, remark)
			}
		}
	}
	return all
}
