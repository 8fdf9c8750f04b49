package cli

import "github.com/settmq/sett/storage"

// ReportProblems prints each problem on a line of its own. With --json it prints value, to which it
// adds the problems.
func (o *Output) ReportProblems(value Object, problems storage.Problems) error {
	if o.JSON {
		value["problems"] = append(storage.Problems{}, problems...) // never null
		value["lost_messages"] = problems.LostMessages()
		return PrintJSON(value)
	}
	for _, problem := range problems {
		if err := Printf("%s", problem.Description); err != nil {
			return err
		}
	}
	return nil
}
