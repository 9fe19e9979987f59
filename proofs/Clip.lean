import Hushtab.Clipping
/-!
Runs the proved definitions, so that a test can compare them with the Python. Each line of input is
`clip LIMIT Z...` or `over A SQUARED`, and gives one line of integers.
-/
open Hushtab

/-- `clip`, with the norm worked out once. -/
def clipList (limit : Int) (entries : List Int) : List Int :=
  let squared := normSq entries id
  entries.map (clipEntry limit squared)

example (limit entries) : clipList limit entries = entries.map (clip entries limit id) := rfl

def respond (line : String) : Option (List Int) := do
  let command :: words := line.trimAscii.toString.splitOn " " | none
  match command, ← words.mapM String.toInt? with
  | "clip", limit :: entries => some (clipList limit entries)
  | "over", [a, squared] => some [overNorm a squared]
  | _, _ => none

partial def main : IO Unit := do
  let line ← (← IO.getStdin).getLine
  unless line.isEmpty do
    let some answer := respond line | throw (IO.userError s!"Cannot read: {line}")
    IO.println (" ".intercalate (answer.map toString))
    main
