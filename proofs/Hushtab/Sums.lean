import Hushtab.Vectors
/-!
How far one unit can move a sum. `contribution` sees one unit and nothing else; that the Python
has this property is tested, not proved. Bounds are stated on squares, to stay in the integers.
-/
namespace Hushtab

variable {ι Record : Type}

def total (contribution : Record → ι → Int) (table : List Record) : ι → Int :=
  fun i => sumOver table (contribution · i)

/-- `larger` is `smaller` with one more unit, anywhere. -/
def Added (smaller larger : List Record) : Prop :=
  ∃ before unit after, smaller = before ++ after ∧ larger = before ++ unit :: after

def AddRemove (a b : List Record) : Prop := Added a b ∨ Added b a

def ReplaceOne (a b : List Record) : Prop :=
  ∃ before old new after, a = before ++ old :: after ∧ b = before ++ new :: after

variable {axes : List ι} {contribution : Record → ι → Int} {limit : Int} {a b : List Record}

/-- Adding or removing a unit moves the sum by at most the bound. -/
theorem add_remove_sensitivity (bounded : ∀ unit, normSq axes (contribution unit) ≤ limit)
    (neighbours : AddRemove a b) :
    distSq axes (total contribution a) (total contribution b) ≤ limit := by
  have added {a b : List Record} (h : Added a b) :
      distSq axes (total contribution b) (total contribution a) ≤ limit := by
    obtain ⟨before, unit, after, rfl, rfl⟩ := h
    refine Int.le_trans (Int.le_of_eq (congrArg (normSq axes) ?_)) (bounded unit)
    funext i; simp [total]; omega
  rcases neighbours with h | h
  · rw [distSq_comm]; exact added h
  · exact added h

/-- Replacing a unit moves the sum by at most twice the bound: four times its square. -/
theorem replace_one_sensitivity (bounded : ∀ unit, normSq axes (contribution unit) ≤ limit)
    (neighbours : ReplaceOne a b) :
    distSq axes (total contribution a) (total contribution b) ≤ 4 * limit := by
  obtain ⟨before, old, new, after, rfl, rfl⟩ := neighbours
  have same : distSq axes (total contribution (before ++ old :: after))
      (total contribution (before ++ new :: after))
      = distSq axes (contribution old) (contribution new) := by
    refine congrArg (normSq axes) ?_
    funext i; simp [total]; omega
  have := distSq_le axes (contribution old) (contribution new)
  have := bounded old
  have := bounded new
  omega

/-- However a table is cut into chunks, the chunks' sums add up to the whole sum. -/
theorem chunked_total (contribution : Record → ι → Int) (chunks : List (List Record)) :
    total (total contribution) chunks = total contribution chunks.flatten := by
  funext i
  induction chunks with
  | nil => rfl
  | cons chunk chunks ih => simpa [total] using ih

/-- Nor does the order of the units matter. -/
theorem reordered_total (contribution : Record → ι → Int) (reordered : a.Perm b) :
    total contribution a = total contribution b := by
  funext i
  induction reordered <;> simp_all [total] <;> omega

end Hushtab
