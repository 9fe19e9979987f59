import Hushtab.Sums
/-!
From bounded sums to a private release. Probability is left abstract: `Random α` is a distribution
over `α`, and the facts about Gaussian differential privacy are hypotheses, named in `GaussianRules`.
-/
namespace Hushtab

/-- The facts that are assumed and not proved (Dong, Roth and Su, 2022). -/
structure GaussianRules (Random : Type → Type) [Monad Random] (ι : Type) where
  /-- `Close cost p q`: `p` and `q` are as hard to tell apart as N(0, 1) and N(sqrt cost, 1). -/
  Close : {α : Type} → Rat → Random α → Random α → Prop
  /-- `noise axes limit cost v`: `v` plus Gaussian noise of variance `limit / cost` on each axis. -/
  noise : List ι → Int → Rat → (ι → Int) → Random (ι → Int)
  identical : ∀ {α} {cost} (p : Random α), 0 ≤ cost → Close cost p p
  gaussian_mechanism : ∀ {axes limit cost v w}, 0 < cost → distSq axes v w ≤ limit →
    Close cost (noise axes limit cost v) (noise axes limit cost w)
  two_steps : ∀ {α β first second} {p q : Random α} {f g : α → Random β},
    Close first p q → (∀ seen, Close second (f seen) (g seen)) →
    Close (first + second) (p >>= f) (q >>= g)

/-- A sum over units, with the proof that no unit passes its bound. -/
structure Query (Record ι : Type) where
  axes : List ι
  contribution : Record → ι → Int
  limit : Int
  bounded : ∀ unit, normSq axes (contribution unit) ≤ limit

/-- A release method. Its next query, that query's cost and when it stops follow from the answers. -/
inductive Method (Record ι Output : Type) where
  | done (output : Output)
  | ask (query : Query Record ι) (cost : Rat) (next : (ι → Int) → Method Record ι Output)

variable {Random : Type → Type} [Monad Random] {ι Record Output α β : Type}
variable (rules : GaussianRules Random ι)

/-- The curator: answers while the budget lasts, and gives `none` at the first query past it. -/
def run (table : List Record) (remaining : Rat) : Method Record ι Output → Random (Option Output)
  | .done output => pure (some output)
  | .ask query cost next =>
    if 0 < cost ∧ cost ≤ remaining then
      rules.noise query.axes query.limit cost (total query.contribution table) >>= fun answer =>
        run table (remaining - cost) (next answer)
    else pure none

/-- Any method, however it adapts, costs at most the cap that was fixed before it began. -/
theorem adaptive_composition {a b : List Record} (neighbours : AddRemove a b)
    (method : Method Record ι Output) {cap : Rat} (valid : 0 ≤ cap) :
    rules.Close cap (run rules a cap method) (run rules b cap method) := by
  induction method generalizing cap with
  | done output => exact rules.identical _ valid
  | ask query cost next ih =>
    unfold run
    split
    next affordable =>
      have answer := rules.gaussian_mechanism affordable.1
        (add_remove_sensitivity query.bounded neighbours)
      have whole := rules.two_steps answer fun seen => ih seen (cap := cap - cost) (by grind)
      rwa [show cost + (cap - cost) = cap by grind] at whole
    next => exact rules.identical _ valid

/-- Nothing done with a release afterwards, random or not, costs anything. -/
theorem post_processing {cost : Rat} {p q : Random α} (close : rules.Close cost p q)
    (use : α → Random β) : rules.Close cost (p >>= use) (q >>= use) := by
  simpa [Rat.add_zero] using
    rules.two_steps close fun seen => rules.identical (use seen) Rat.le_refl

/-- Fits on the units outside `held`, then scores that fit on those inside, each with the whole cap. -/
def fitAndScore (cap : Rat) (fit : Method Record ι α) (score : Option α → Method Record ι β)
    (table : List Record) (held : Record → Bool) : Random (Option α × Option β) :=
  run rules (table.filter (!held ·)) cap fit >>= fun model =>
    run rules (table.filter held) cap (score model) >>= fun result => pure (model, result)

/-- A unit that is added or removed is on one side of a split, so the other side is unchanged. -/
theorem one_side_changes {a b : List Record} (neighbours : AddRemove a b) (held : Record → Bool) :
    (AddRemove (a.filter held) (b.filter held) ∧ a.filter (!held ·) = b.filter (!held ·)) ∨
    (AddRemove (a.filter (!held ·)) (b.filter (!held ·)) ∧ a.filter held = b.filter held) := by
  have kept (keep : Record → Bool) (before after : List Record) (unit) (h : keep unit = true) :
      Added ((before ++ after).filter keep) ((before ++ unit :: after).filter keep) :=
    ⟨before.filter keep, unit, after.filter keep, by simp, by simp [h]⟩
  rcases neighbours with ⟨before, unit, after, rfl, rfl⟩ | ⟨before, unit, after, rfl, rfl⟩ <;>
    cases side : held unit
  · exact .inr ⟨.inl (kept _ _ _ _ (by simp [side])), by simp [side]⟩
  · exact .inl ⟨.inl (kept _ _ _ _ side), by simp [side]⟩
  · exact .inr ⟨.inr (kept _ _ _ _ (by simp [side])), by simp [side]⟩
  · exact .inl ⟨.inr (kept _ _ _ _ side), by simp [side]⟩

/-- A holdout is free, if the split is drawn without looking at the table. -/
theorem parallel_composition {a b : List Record} (neighbours : AddRemove a b) {cap : Rat}
    (valid : 0 ≤ cap) (split : Random (Record → Bool)) (fit : Method Record ι α)
    (score : Option α → Method Record ι β) :
    rules.Close cap (split >>= fitAndScore rules cap fit score a)
      (split >>= fitAndScore rules cap fit score b) := by
  have after_public {γ δ : Type} (p : Random γ) {f g : γ → Random δ}
      (h : ∀ seen, rules.Close cap (f seen) (g seen)) : rules.Close cap (p >>= f) (p >>= g) := by
    simpa [Rat.zero_add] using rules.two_steps (rules.identical p Rat.le_refl) h
  refine after_public split fun held => ?_
  unfold fitAndScore
  rcases one_side_changes neighbours held with ⟨changed, same⟩ | ⟨changed, same⟩ <;> rw [same]
  · exact after_public _ fun model =>
      post_processing rules (adaptive_composition rules changed _ valid) _
  · exact post_processing rules (adaptive_composition rules changed _ valid) _

end Hushtab
