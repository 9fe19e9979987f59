/-!
Integer vectors. A vector is a function from coordinates to integers, and `axes` lists the
coordinates, so that a matrix is a vector whose coordinates are pairs.
-/
namespace Hushtab

variable {ι κ : Type}

def sumOver (axes : List ι) (f : ι → Int) : Int := (axes.map f).sum

def normSq (axes : List ι) (v : ι → Int) : Int := sumOver axes fun i => v i * v i

def distSq (axes : List ι) (v w : ι → Int) : Int := normSq axes fun i => v i - w i

def pairs (rows : List ι) (columns : List κ) : List (ι × κ) :=
  rows.flatMap fun i => columns.map fun j => (i, j)

@[simp] theorem sumOver_nil (f : ι → Int) : sumOver [] f = 0 := rfl

@[simp] theorem sumOver_cons (i : ι) (axes : List ι) (f : ι → Int) :
    sumOver (i :: axes) f = f i + sumOver axes f := rfl

@[simp] theorem sumOver_append (a b : List ι) (f : ι → Int) :
    sumOver (a ++ b) f = sumOver a f + sumOver b f := by
  induction a <;> simp [*, Int.add_assoc]

theorem sumOver_le {axes : List ι} {f g : ι → Int} (h : ∀ i, f i ≤ g i) :
    sumOver axes f ≤ sumOver axes g := by
  induction axes with
  | nil => simp
  | cons i _ ih => exact Int.add_le_add (h i) ih

theorem sumOver_add (axes : List ι) (f g : ι → Int) :
    sumOver axes (fun i => f i + g i) = sumOver axes f + sumOver axes g := by
  induction axes <;> simp [*] <;> omega

theorem sumOver_mul (axes : List ι) (c : Int) (f : ι → Int) :
    sumOver axes (fun i => c * f i) = c * sumOver axes f := by
  induction axes <;> simp [*, Int.mul_add]

theorem sumOver_const (axes : List ι) (c : Int) : sumOver axes (fun _ => c) = axes.length * c := by
  induction axes <;> simp [*] <;> grind

theorem sumOver_pairs (rows : List ι) (columns : List κ) (f : ι × κ → Int) :
    sumOver (pairs rows columns) f = sumOver rows fun i => sumOver columns fun j => f (i, j) := by
  induction rows with
  | nil => rfl
  | cons i rows ih =>
    rw [sumOver_cons, ← ih]
    simp only [pairs, List.flatMap_cons, sumOver_append]
    simp [sumOver, Function.comp_def]

theorem square_nonneg (a : Int) : 0 ≤ a * a := by
  rw [← Int.natAbs_mul_self]; omega

theorem normSq_nonneg (axes : List ι) (v : ι → Int) : 0 ≤ normSq axes v := by
  simpa [sumOver_const, normSq] using
    sumOver_le (axes := axes) (f := fun _ => 0) fun i => square_nonneg (v i)

theorem distSq_comm (axes : List ι) (v w : ι → Int) : distSq axes v w = distSq axes w v := by
  unfold distSq normSq
  congr 1; funext i; grind

/-- Half of the parallelogram law. -/
theorem distSq_le (axes : List ι) (v w : ι → Int) :
    distSq axes v w ≤ 2 * normSq axes v + 2 * normSq axes w := by
  unfold distSq normSq
  rw [← sumOver_mul, ← sumOver_mul, ← sumOver_add]
  apply sumOver_le
  intro i
  have := square_nonneg (v i + w i)
  grind

end Hushtab
