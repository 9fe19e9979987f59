import Hushtab.Partitions
import Hushtab.Persons
/-!
Runs the proved definitions, so that a test can compare them with the Python. Each line of input is
`clip LIMIT Z...`, `over A SQUARED`, `part BOUND SIZE ROWS` or `ledger CAP CAP CHARGE...`,
and gives one line of integers.
-/
open Hushtab

/-- `clip`, with the norm worked out once. -/
def clipList (limit : Int) (entries : List Int) : List Int :=
  let squared := normSq entries id
  entries.map (clipEntry limit squared)

example (limit entries) : clipList limit entries = entries.map (clip entries limit id) := rfl

def costOf (muSquared extraDelta : Int) : Cost
  | .muSquared => muSquared
  | .extraDelta => extraDelta

/-- 1 for each charge that is admitted. A charge is a partition, 0 for none, and the cost's two parts. -/
def admitted (cap : Cost) (entries : List Entry) : List Int → List Int
  | name :: muSquared :: extraDelta :: rest =>
    let entry := ⟨if name = 0 then none else some (toString name), costOf muSquared extraDelta⟩
    if admits cap entries entry then 1 :: admitted cap (entry :: entries) rest
    else 0 :: admitted cap entries rest
  | _ => []

def respond (line : String) : Option (List Int) := do
  let command :: words := line.trimAscii.toString.splitOn " " | none
  match command, ← words.mapM String.toInt? with
  | "clip", limit :: entries => some (clipList limit entries)
  | "over", [a, squared] => some [overNorm a squared]
  | "part", [bound, size, rows] => some [partLimit bound size rows]
  | "ledger", muSquared :: extraDelta :: charges => some (admitted (costOf muSquared extraDelta) [] charges)
  | _, _ => none

partial def main : IO Unit := do
  let line ← (← IO.getStdin).getLine
  unless line.isEmpty do
    let some answer := respond line | throw (IO.userError s!"Cannot read: {line}")
    IO.println (" ".intercalate (answer.map toString))
    main
